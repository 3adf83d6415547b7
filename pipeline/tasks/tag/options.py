"""The keys of a `tag` job."""

from typing import ClassVar, Literal

from pydantic import Field

from recurra.data.columns import TagColumns
from recurra.pipeline import job

SchemeName = Literal["bio", "iob1", "bioes", "none"]


class DataOptions(TagColumns, job.ReadingOptions):
    COLUMNS: ClassVar = TagColumns

    spelling: bool = True
    scheme: SchemeName | None = None


class ModelOptions(job.EmbeddingOptions):
    crf: bool | None = None


class TrainingOptions(job.TrainingOptions):
    class_weights: job.ClassWeights = None
    window: int = Field(128, ge=2, le=20_000)


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(("accuracy", "span_f1", "macro_f1", "event_f1"), "maximize")
    CURVES: ClassVar = {"error": "minimize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
