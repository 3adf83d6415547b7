"""The keys of a `classify` job."""

from typing import ClassVar

from pydantic import Field

from recurra.data.columns import LabelColumns
from recurra.keys import inherited
from recurra.pipeline import job


class DataOptions(LabelColumns, job.MediaOptions):
    COLUMNS: ClassVar = LabelColumns


class ModelOptions(job.PoolingOptions):
    dropout: float | None = inherited(job.ModelOptions, "dropout", "0.3.")


class TrainingOptions(job.TrainingOptions):
    label_smoothing: float = job.label_smoothing()
    class_weights: job.ClassWeights = job.class_weights()
    epochs: int | None = inherited(
        job.TrainingOptions, "epochs", "15, or enough for 600 updates; 2,000 for sound and images."
    )
    tolerance: float | None = inherited(
        job.TrainingOptions,
        "tolerance",
        "1 / √rows if validation has under 100 and `patience` is not set; else 0.",
    )


class PromotionOptions(job.PromotionOptions):
    metric: str | None = inherited(
        job.PromotionOptions, "metric", "`accuracy`; `macro_f1` with class weights."
    )


class Job(job.Job):
    METRICS: ClassVar = {"accuracy": "maximize", "macro_f1": "maximize"}
    CURVES: ClassVar = {"accuracy": "maximize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)
