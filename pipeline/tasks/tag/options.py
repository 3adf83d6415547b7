"""The keys of a `tag` job."""

from typing import ClassVar, Literal

from pydantic import Field

from recurra.data.columns import TagColumns
from recurra.keys import inherited
from recurra.pipeline import job

SchemeName = Literal["bio", "iob1", "bioes", "none"]


class DataOptions(TagColumns, job.ReadingOptions):
    COLUMNS: ClassVar = TagColumns

    spelling: bool = inherited(job.ReadingOptions, "spelling", default=True)
    scheme: SchemeName | None = Field(
        None,
        description="How tags mark spans. `bioes` covers BILOU and BMES. Default: from the tags.",
    )


class ModelOptions(job.EmbeddingOptions):
    crf: bool | None = Field(
        None,
        description="Whether a CRF scores whole sequences of tags. It excludes class weights. "
        "Default: `true` for text with up to 100 tags, unless there are class weights "
        "or `bidirectional` is `false`.",
    )
    dropout: float | None = inherited(
        job.ModelOptions, "dropout", "0.4 for text, and 0.2 for recordings."
    )


class TrainingOptions(job.TrainingOptions):
    class_weights: job.ClassWeights = job.class_weights()
    window: int = Field(
        128,
        ge=2,
        le=20_000,
        description="The steps in each piece of a recording that training reads.",
    )
    epochs: int | None = inherited(
        job.TrainingOptions, "epochs", "15, or enough for 1,500 updates."
    )


class PromotionOptions(job.PromotionOptions):
    metric: str | None = inherited(
        job.PromotionOptions, "metric", "`span_f1` with a scheme, else `accuracy`."
    )


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(("accuracy", "span_f1", "macro_f1", "event_f1"), "maximize")
    CURVES: ClassVar = {"error": "minimize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)
