"""Sequence to numbers."""
