"""The keys of a `regress` job."""

from typing import ClassVar, Literal

from pydantic import Field

from recurra.data.columns import AmountColumns
from recurra.pipeline import job


class DataOptions(AmountColumns, job.MediaOptions):
    COLUMNS: ClassVar = AmountColumns


class ModelOptions(job.PoolingOptions):
    # A maximum cannot tell how often or for how long, and an amount is often just that.
    pooling: job.Pooling = "attention"


class TrainingOptions(job.TrainingOptions):
    loss: Literal["squared", "absolute", "huber"] = "squared"


class Job(job.Job):
    METRICS: ClassVar = {"rmse": "minimize", "mae": "minimize", "r2": "maximize"}
    CURVES: ClassVar = {"loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
