"""Sequence to label."""
