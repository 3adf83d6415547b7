"""The keys of a `forecast` job."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from recurra.data.columns import SeriesColumns
from recurra.limits import MAX_WINDOW
from recurra.pipeline import job

Cycle = Literal["day", "week", "month", "year"]


class DataOptions(SeriesColumns, job.DataOptions):
    COLUMNS: ClassVar = SeriesColumns

    validation_fraction: float = Field(0.1, gt=0, le=0.4)
    backtests: int | None = Field(None, ge=1)
    calendar: list[Cycle] | None = None
    negative: bool | None = None


class ModelOptions(job.ModelOptions):
    bidirectional: Literal[False] = False
    units: int | None = Field(None, ge=1, le=4096)  # type: ignore[assignment]
    window: int | None = Field(None, ge=1, le=MAX_WINDOW)
    segment: int | None = Field(None, ge=1, le=1000)
    embedding: int = Field(64, ge=1, le=4096)
    decoding: Literal["direct", "autoregressive"] = "direct"
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        default_factory=lambda: [0.1, 0.5, 0.9], min_length=1, max_length=99
    )

    @field_validator("quantiles")
    @classmethod
    def _in_order(cls, levels: list[float]) -> list[float]:
        return sorted(set(levels))


class TrainingOptions(job.TrainingOptions):
    loss: Literal["absolute", "squared", "huber", "smape"] | None = None
    weight_decay: float | None = Field(None, ge=0)  # type: ignore[assignment]
    refit: bool = True


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(
        ("mase", "smape", "rmse", "mae", "wape", "pinball"), "minimize"
    )
    # The loss is in each window's own scale, and so cannot rank one window against another.
    CURVES: ClassVar = {"scaled_mae": "minimize", "loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
