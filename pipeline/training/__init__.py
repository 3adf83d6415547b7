"""Fitting a Keras model to batches."""
