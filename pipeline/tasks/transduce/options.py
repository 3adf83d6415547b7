"""The keys of a `transduce` job."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from recurra.data.columns import StepColumns
from recurra.data.problem import BaseProblem
from recurra.data.synthetic import PROBLEMS
from recurra.errors import suggest
from recurra.keys import inherited
from recurra.pipeline import job
from recurra.pipeline.parsing import parse_options

BIT_METRICS = ("bit_errors", "bit_error_rate", "cost_bits")


class DataOptions(StepColumns, job.DataOptions):
    COLUMNS: ClassVar = StepColumns

    train: list[Path] = Field(
        default_factory=list, description="The training data, unless `synthetic` makes it."
    )
    outputs: Literal["bits", "numbers"] | None = Field(
        None,
        description="What the targets are. Default: `bits` if every training target is 0 or 1.",
    )
    synthetic: str | None = Field(
        None, description="A generator, such as `copy`, in place of files."
    )
    synthetic_options: dict[str, Any] = Field(
        default_factory=dict, description="That generator's options."
    )
    epoch_size: int | None = Field(
        None, ge=1, description="How many generated sequences make an epoch. Default: 8,000."
    )

    @field_validator("synthetic")
    @classmethod
    def _is_a_problem(cls, name: str | None) -> str | None:
        if name is not None and name not in PROBLEMS:
            raise ValueError(f"there is no generator {name!r}. {suggest(name, PROBLEMS)}")
        return name

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if not self.synthetic:
            if not self.train:
                raise ValueError("set train to the training files, or synthetic to a generator")
            if self.synthetic_options or self.epoch_size:
                raise ValueError("synthetic_options and epoch_size are for a generator; drop them")
        elif self.files() or self.names():
            raise ValueError("synthetic makes its own data, so name no files and no columns")
        else:
            self.problem()
        return self

    def problem(self) -> BaseProblem:
        assert self.synthetic
        schema = PROBLEMS[self.synthetic]
        return parse_options(schema, self.synthetic_options, "data.synthetic_options")

    def columns(self) -> StepColumns:
        # What `predict` looks for in a file, where a generator made the training data.
        named = {"input": "input", "target": "target"} if self.synthetic else {}
        return StepColumns(**self.model_dump(include=set(StepColumns.model_fields)) | named)


class ModelOptions(job.ModelOptions):
    bidirectional: bool = inherited(
        job.ModelOptions,
        "bidirectional",
        default=False,
        note="It then cannot stream, and would cheat on any target that is a later input.",
    )
    dropout: float | None = inherited(job.ModelOptions, "dropout", "0.")


class TrainingOptions(job.TrainingOptions):
    learning_rate: float | None = inherited(  # type: ignore[assignment]
        job.TrainingOptions,
        "learning_rate",
        "0.004, times 128 / `units` above 128 units.",
        default=None,
    )
    # Once the loss is near 0, only decay favours the plain rule that also holds for longer inputs.
    weight_decay: float = inherited(job.TrainingOptions, "weight_decay", default=0.1)
    epochs: int | None = inherited(
        job.TrainingOptions, "epochs", "15, or enough for 3,000 updates."
    )
    patience: int | None = inherited(
        job.TrainingOptions, "patience", "none with a generator; otherwise as usual."
    )
    tolerance: float | None = inherited(
        job.TrainingOptions,
        "tolerance",
        "1 / √rows if files give under 100 validation rows and `patience` is not set; else 0.",
    )


class PromotionOptions(job.PromotionOptions):
    metric: str | None = inherited(
        job.PromotionOptions, "metric", "`bit_errors` for bits, else `mse`."
    )


class Job(job.Job):
    METRICS: ClassVar = dict.fromkeys(("mse", "mae", *BIT_METRICS), "minimize")
    CURVES: ClassVar = {"loss": "minimize"}

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)

    @model_validator(mode="after")
    def _cannot_see_its_answers(self) -> Self:
        data = self.data
        if self.model.bidirectional and data.synthetic and data.problem().predicts_its_input:
            raise ValueError(
                f"Each target of {data.synthetic} is the next input, which a bidirectional model "
                "would simply read. Set model.bidirectional: false"
            )
        return self
