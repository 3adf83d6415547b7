"""The keys of a `classify` job."""

from typing import ClassVar

from pydantic import Field

from recurra.data.columns import LabelColumns
from recurra.pipeline import job


class DataOptions(LabelColumns, job.MediaOptions):
    COLUMNS: ClassVar = LabelColumns


class TrainingOptions(job.TrainingOptions):
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    class_weights: job.ClassWeights = None


class Job(job.Job):
    METRICS: ClassVar = {"accuracy": "maximize", "macro_f1": "maximize"}
    CURVES: ClassVar = {"accuracy": "maximize", "loss": "minimize"}

    data: DataOptions
    model: job.PoolingOptions = Field(default_factory=job.PoolingOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
