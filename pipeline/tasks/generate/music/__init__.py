"""`generate` for piano rolls: each key of the next step is foretold apart."""
