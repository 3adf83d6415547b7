"""The keys of a `regress` job."""

from typing import ClassVar, Literal

from pydantic import Field

from recurra.data.columns import AmountColumns
from recurra.keys import inherited
from recurra.pipeline import job


class DataOptions(AmountColumns, job.MediaOptions):
    COLUMNS: ClassVar = AmountColumns


class ModelOptions(job.PoolingOptions):
    # A maximum cannot tell how often or for how long, and an amount is often just that.
    pooling: job.Pooling = inherited(job.PoolingOptions, "pooling", default="attention")
    dropout: float | None = inherited(job.ModelOptions, "dropout", "0.1.")


class TrainingOptions(job.TrainingOptions):
    loss: Literal["squared", "absolute", "huber"] = Field(
        "squared",
        description="`absolute` gives medians, and `huber` is squared up to one standard "
        "deviation of the target. Both resist outliers.",
    )
    epochs: int | None = inherited(
        job.TrainingOptions,
        "epochs",
        "15, or enough for 1,000 updates; 2,000 for sound and images.",
    )


class PromotionOptions(job.PromotionOptions):
    metric: str | None = inherited(
        job.PromotionOptions, "metric", "`rmse`; `mae` with another loss than `squared`."
    )


class Job(job.Job):
    METRICS: ClassVar = {"rmse": "minimize", "mae": "minimize", "r2": "maximize"}
    CURVES: ClassVar = {"loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)
