"""The keys of a `classify` job."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from recurra.data.columns import LabelColumns
from recurra.pipeline import job


class DataOptions(LabelColumns, job.ReadingOptions):
    COLUMNS: ClassVar = LabelColumns


class ModelOptions(job.EncoderOptions):
    pooling: Literal["max", "mean", "last", "attention"] = "max"

    @property
    def reads_final_states(self) -> bool:
        """The backward direction ends at the first step, so no one step holds both ends."""
        return self.pooling == "last" and self.bidirectional

    @model_validator(mode="after")
    def _has_steps_to_add(self) -> Self:
        if self.residual and self.reads_final_states:
            raise ValueError(
                "residual adds layers step by step, but with pooling: last the two directions end "
                "at different steps. Choose another pooling, or set bidirectional: false"
            )
        return self


class TrainingOptions(job.TrainingOptions):
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    class_weights: job.ClassWeights = None


class Job(job.Job):
    METRICS: ClassVar = {"accuracy": "maximize", "macro_f1": "maximize"}
    CURVES: ClassVar = {"accuracy": "maximize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
