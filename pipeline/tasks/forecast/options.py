"""The keys of a `forecast` job."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from recurra.data.columns import SeriesColumns
from recurra.keys import inherited
from recurra.limits import MAX_WINDOW
from recurra.pipeline import job

Cycle = Literal["day", "week", "month", "year"]


class DataOptions(SeriesColumns, job.DataOptions):
    COLUMNS: ClassVar = SeriesColumns

    validation_fraction: float = Field(
        0.1, gt=0, le=0.4, description="The share of the median series in each held-out period."
    )
    backtests: int | None = Field(
        None,
        ge=1,
        description="The most origins of one series in each split. Default: all, or as many as "
        "make 20,000 forecasts.",
    )
    calendar: list[Cycle] | None = Field(
        None,
        description="The cycles in which the model is told each step's place. Default: those of "
        "`day`, `week` and `year` that the longest series goes through twice.",
    )
    negative: bool | None = Field(
        None,
        description="Whether forecasts may be negative. They always may after a window that is. "
        "Default: whether training has a negative reading.",
    )


class ModelOptions(job.ModelOptions):
    bidirectional: Literal[False] = inherited(job.ModelOptions, "bidirectional", default=False)
    units: int | None = inherited(  # type: ignore[assignment]
        job.ModelOptions, "units", "64; 128 from 200,000 readings.", default=None
    )
    window: int | None = Field(
        None,
        ge=1,
        le=MAX_WINDOW,
        description="How many steps are read. Default: the longest of 7 horizons, 3 seasons, 32 "
        "steps, and 2 second seasons if the horizon is a quarter of the first or "
        "more; at most 1,024, unless the horizon or season needs more.",
    )
    segment: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="How many steps make one of the recurrent layers. Default: a season, or else "
        "a sixteenth of the window and horizon.",
    )
    embedding: int = Field(64, ge=1, le=4096, description="The width of a segment's vector.")
    decoding: Literal["direct", "autoregressive"] = Field(
        "direct",
        description="`autoregressive` feeds each segment's forecast to the next, in training too, "
        "for up to 100 segments.",
    )
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        default_factory=lambda: [0.1, 0.5, 0.9],
        min_length=1,
        max_length=99,
        description="The levels of the quantiles that are forecast.",
    )
    dropout: float | None = inherited(
        job.ModelOptions, "dropout", "0.3; 0.1 from 200,000 readings."
    )

    @field_validator("quantiles")
    @classmethod
    def _in_order(cls, levels: list[float]) -> list[float]:
        return sorted(set(levels))


class TrainingOptions(job.TrainingOptions):
    loss: Literal["absolute", "squared", "huber", "smape"] | None = Field(
        None,
        description="Of the point forecast: `absolute` gives the median, and `squared` the mean. "
        "Default: `absolute`; `squared` if over a fifth of the readings are 0.",
    )
    weight_decay: float | None = inherited(  # type: ignore[assignment]
        job.TrainingOptions, "weight_decay", "1; 0.1 from 200,000 readings.", default=None
    )
    refit: bool = Field(
        True, description="Whether the served model also learns the held-out steps."
    )
    epochs: int | None = inherited(
        job.TrainingOptions, "epochs", "10.", note="Each draws 30 to 400 batches of windows."
    )
    batch_size: int | None = inherited(
        job.TrainingOptions, "batch_size", "128; 32 under 5,000 readings."
    )
    tolerance: float | None = inherited(
        job.TrainingOptions, "tolerance", "0.3 / √validation readings, and at least 0.003."
    )


class PromotionOptions(job.PromotionOptions):
    metric: str | None = inherited(
        job.PromotionOptions, "metric", "`mase`; `rmse` for demand, or where `mase` is undefined."
    )


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(
        ("mase", "smape", "rmse", "mae", "wape", "pinball"), "minimize"
    )
    # The loss is in each window's own scale, and so cannot rank one window against another.
    CURVES: ClassVar = {"scaled_mae": "minimize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)
