"""`translate` asks of its examples what any task does whose target is a text or a sound."""

from recurra.pipeline.tasks.texts import findings, read, to_score

__all__ = ["findings", "read", "to_score"]
