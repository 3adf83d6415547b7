"""The keys of a `classify` job."""

from typing import Literal

from pydantic import Field

from recurra.pipeline import job


class ModelOptions(job.ModelOptions):
    pooling: Literal["max", "mean", "last"] = "max"


class TrainingOptions(job.TrainingOptions):
    label_smoothing: float = Field(0.1, ge=0, lt=1)


class Job(job.Job):
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
