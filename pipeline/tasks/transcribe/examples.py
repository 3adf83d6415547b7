"""`transcribe` asks of its examples what any task does whose target is a text."""

from recurra.pipeline.tasks.texts import findings, read, to_score

__all__ = ["findings", "read", "to_score"]
