"""A transcript, for a person."""

from recurra.pipeline.tasks.translate.display import as_file, summarise

__all__ = ["as_file", "summarise"]
