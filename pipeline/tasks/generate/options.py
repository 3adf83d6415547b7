"""The keys of a `generate` job."""

from typing import ClassVar

from pydantic import Field, field_validator

from recurra.data.columns import DocumentColumns
from recurra.keys import inherited
from recurra.pipeline import job


class DataOptions(DocumentColumns, job.DataOptions):
    COLUMNS: ClassVar = DocumentColumns


class ModelOptions(job.ModelOptions):
    units: int = inherited(
        job.ModelOptions,
        "units",
        default=384,
        note="Music has 256, unless the job sets `cell` or `cell_options`.",
    )
    bidirectional: bool = inherited(
        job.ModelOptions, "bidirectional", default=False, note="`true` is refused."
    )
    embedding: int | None = Field(
        None,
        ge=1,
        le=4096,
        description="The width of a token's vector. Default: 64 for characters, else 192.",
    )
    tied: bool = job.tied()
    transpose: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The share of pieces of music that training moves by up to half an octave. "
        "Default: 0.7; 0 from 50,000 steps.",
    )
    dropout: float | None = inherited(
        job.ModelOptions, "dropout", "0.1 for characters, 0.2 for music, else 0.4."
    )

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
    weight_decay: float = inherited(job.TrainingOptions, "weight_decay", default=0.1)
    epochs: int | None = inherited(
        job.TrainingOptions,
        "epochs",
        "15, or enough for 1,000 updates. For music, enough for 5,000, from 15 to 100.",
    )
    batch_size: int | None = inherited(
        job.TrainingOptions,
        "batch_size",
        "32 for running text. For music 4; 8 from 500 pieces; 32 from 5,000. Otherwise as usual.",
    )
    truncate_every: int | None = inherited(
        job.TrainingOptions,
        "truncate_every",
        "64 for running text. For separate texts, 512 if any is longer.",
    )


class PromotionOptions(job.PromotionOptions):
    metric: str | None = inherited(
        job.PromotionOptions, "metric", "`cross_entropy`; `bits_per_character` with subwords."
    )


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(
        ("cross_entropy", "perplexity", "bits_per_character"), "minimize"
    )
    CURVES: ClassVar = {"loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)
