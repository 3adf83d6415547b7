"""The keys of a `transcribe` job."""

from typing import ClassVar

from pydantic import Field

from recurra.data.columns import Tokens, TranscriptColumns
from recurra.keys import inherited
from recurra.pipeline import job


class DataOptions(TranscriptColumns, job.MediaOptions):
    COLUMNS: ClassVar = TranscriptColumns

    tokens: None = Field(None, description="Not for this task.")
    target_tokens: Tokens | None = job.target_tokens(
        "`space` if training has at most 30 different words, else `char`."
    )


class ModelOptions(job.EncoderOptions):
    dropout: float | None = inherited(job.ModelOptions, "dropout", "0.25.")
    stride: int | None = inherited(
        job.EncoderOptions,
        "stride",
        "the largest of 8, 6, 4, 3 and 2 that leaves the median row 2.5 steps a "
        "token, and 99% of rows 1.5; or 1.",
    )


class TrainingOptions(job.TrainingOptions):
    epochs: int | None = inherited(
        job.TrainingOptions, "epochs", "enough for 6,000 updates, from 15 to 200."
    )
    batch_size: int | None = inherited(
        job.TrainingOptions, "batch_size", "4; 8 from 200 rows; 32 from 5,000."
    )


class PromotionOptions(job.PromotionOptions):
    metric: str | None = inherited(
        job.PromotionOptions, "metric", "`wer` with `space` tokens, else `cer`."
    )


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(("cer", "wer"), "minimize")
    CURVES: ClassVar = {"error": "minimize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)
