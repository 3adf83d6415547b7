"""Data in S3-compatible storage, copied into the cache so that it is read like any file."""
