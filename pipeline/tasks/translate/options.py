"""The keys of a `translate` job."""

from typing import ClassVar, Literal

from pydantic import Field

from recurra.data.columns import Tokens, TranslationColumns
from recurra.pipeline import job


class DataOptions(TranslationColumns, job.MediaOptions):
    COLUMNS: ClassVar = TranslationColumns

    target_tokens: Tokens | None = None


class ModelOptions(job.EncoderOptions):
    units: int = Field(192, ge=1, le=4096)
    attention: Literal["additive", "multiplicative", "none"] = "multiplicative"
    decoder_layers: int = Field(2, ge=1, le=16)
    tied: bool = True


class TrainingOptions(job.TrainingOptions):
    label_smoothing: float = Field(0.1, ge=0, lt=1)


class Job(job.Job):
    METRICS: ClassVar = {
        **dict.fromkeys(("chrf", "bleu", "exact_match"), "maximize"),
        "spectral_distance": "minimize",
    }
    CURVES: ClassVar = {"error": "minimize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
