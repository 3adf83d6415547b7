"""From files to batches: readers, splits, validation, features and tf.data."""
