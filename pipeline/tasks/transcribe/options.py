"""The keys of a `transcribe` job."""

from typing import ClassVar

from pydantic import Field

from recurra.data.columns import Tokens, TranscriptColumns
from recurra.pipeline import job


class DataOptions(TranscriptColumns, job.MediaOptions):
    COLUMNS: ClassVar = TranscriptColumns

    tokens: None = None
    target_tokens: Tokens | None = None


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(("cer", "wer"), "minimize")
    CURVES: ClassVar = {"error": "minimize", "loss": "minimize"}

    data: DataOptions
    model: job.EncoderOptions = Field(default_factory=job.EncoderOptions)
