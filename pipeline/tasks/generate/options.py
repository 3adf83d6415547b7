"""The keys of a `generate` job."""

from typing import ClassVar

from pydantic import Field, field_validator

from recurra.data.columns import DocumentColumns
from recurra.pipeline import job


class DataOptions(DocumentColumns, job.DataOptions):
    COLUMNS: ClassVar = DocumentColumns


class ModelOptions(job.ModelOptions):
    units: int = Field(384, ge=1, le=4096)
    bidirectional: bool = False
    embedding: int | None = Field(None, ge=1, le=4096)
    tied: bool = True
    transpose: float | None = Field(None, ge=0, le=1)

    @field_validator("bidirectional")
    @classmethod
    def _cannot_see_its_target(cls, bidirectional: bool) -> bool:
        if bidirectional:
            raise ValueError(
                "each target is the next input, which a bidirectional model would simply read. "
                "Set it to false"
            )
        return bidirectional


class TrainingOptions(job.TrainingOptions):
    weight_decay: float = Field(0.1, ge=0)


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(
        ("cross_entropy", "perplexity", "bits_per_character"), "minimize"
    )
    CURVES: ClassVar = {"loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
