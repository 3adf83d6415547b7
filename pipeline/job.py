"""The keys that tasks share. None stands for a default that depends on the data.

A description says how, after `Default:`. `make docs` writes docs/reference.md from them.
"""

import math
import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from recurra.data.columns import SPLITS, Columns
from recurra.errors import excerpt, suggest
from recurra.limits import MODEL_NAME
from recurra.options import Options
from recurra.pipeline.cell_names import cell_files
from recurra.pipeline.search import SearchOptions
from recurra.pipeline.tasks import task_names
from recurra.serving.names import CONFIG

CELL_OPTIONS_WITH_KEYS = {
    "units": "model.units",
    "dropout": "model.input_dropout",
    "recurrent_dropout": "model.recurrent_dropout",
    "seed": "training.seed",
}
# They change neither the model's shape nor the order of its batches.
ADJUSTABLE_ON_RESUME = tuple(
    f"training.{key}"
    for key in ("learning_rate", "clip_norm", "weight_decay", "patience", "max_minutes")
)

Direction = Literal["maximize", "minimize"]
Pooling = Literal["max", "mean", "last", "attention"]
ClassWeights = Literal["balanced"] | dict[str, Annotated[float, Field(gt=0)]] | None


def class_weights() -> Any:
    return Field(None, description="`balanced`, or weights for some labels, as in `{fraud: 10}`.")


def label_smoothing() -> Any:
    return Field(0.1, ge=0, lt=1, description="The share of a target that is spread over all.")


def tied() -> Any:
    return Field(True, description="One matrix both embeds the tokens written and scores them.")


def target_tokens(rule: str) -> Any:
    return Field(None, description=f"How the target is split. Default: {rule}")


class DataOptions(Columns):
    COLUMNS: ClassVar[type[Columns]] = Columns

    train: list[Path] = Field(
        min_length=1, description="The training data: files, folders, globs or `s3://` URLs."
    )
    validation: list[Path] = Field(
        default_factory=list,
        description="The data that chooses the epoch to keep. Default: held out of `train`.",
    )
    test: list[Path] = Field(
        default_factory=list, description="The data that is scored once, at the end."
    )
    validation_fraction: float = Field(
        0.1, gt=0, le=0.5, description="The share of `train` to hold out."
    )

    @field_validator(*SPLITS, "vectors", "frame_model", mode="before", check_fields=False)
    @classmethod
    def _one_path_is_a_list(cls, value: Any) -> Any:
        return [] if value is None else [value] if isinstance(value, str | Path) else value

    def files(self) -> dict[str, list[Path]]:
        return {split: getattr(self, split) for split in SPLITS if getattr(self, split)}

    def paths(self) -> dict[str, list[Path]]:
        """By key: the splits' files, and any others that the job reads."""
        return self.files()

    def columns(self) -> Columns:
        return self.COLUMNS(**self.model_dump(include=set(self.COLUMNS.model_fields)))

    def columns_of(self, split: str) -> Columns:
        return self.columns() if split == "train" else self.columns().outside_training()


class ReadingOptions(DataOptions):
    """For a model that can read text."""

    spelling: bool = Field(
        False, description="Whether the model also reads each token's characters."
    )
    vectors: list[Path] = Field(
        default_factory=list, max_length=1, description="A GloVe or fastText file of word vectors."
    )

    def paths(self) -> dict[str, list[Path]]:
        return self.files() | ({"vectors": self.vectors} if self.vectors else {})


class MediaOptions(ReadingOptions):
    """For one that can read any kind of input."""

    frame_model: list[Path] = Field(
        default_factory=list,
        max_length=1,
        description="A `.keras` model that reads each frame of a video.",
    )

    def paths(self) -> dict[str, list[Path]]:
        return super().paths() | ({"frame_model": self.frame_model} if self.frame_model else {})


class ModelOptions(Options):
    cell: str = Field(
        "lstm", description="The recurrent cell, such as `gru`, `lstm_peephole` or `ntm`."
    )
    cell_options: dict[str, Any] = Field(
        default_factory=dict,
        description="The cell's own options, such as `{layer_norm: true}`. They are checked once "
        "TensorFlow has loaded.",
    )
    units: int = Field(
        128, ge=1, le=4096, description="The width of a recurrent layer, in each direction."
    )
    layers: int = Field(1, ge=1, le=16, description="How many recurrent layers there are.")
    residual: bool = Field(
        False, description="Each recurrent layer above the first adds its input to its output."
    )
    bidirectional: bool = Field(True, description="Whether the layers also read backwards.")
    merge: Literal["concat", "sum", "mean", "product"] = Field(
        "concat", description="How the two directions join."
    )
    dropout: float | None = Field(
        None, ge=0, lt=1, description="Dropout between layers. Default: by task."
    )
    input_dropout: float = Field(
        0.0, ge=0, lt=1, description="On each cell's input, with one mask for all steps of a row."
    )
    recurrent_dropout: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="On each cell's fed-back output, with one mask for all steps of a row.",
    )
    weight_dropout: float = Field(
        0.0, ge=0, lt=1, description="On the recurrent matrices themselves."
    )

    @field_validator("cell")
    @classmethod
    def _is_a_cell(cls, name: str) -> str:
        if name.lower() not in cell_files():
            raise ValueError(f"there is no cell {name!r}. {suggest(name, cell_files())}")
        return name.lower()

    @field_validator("cell_options")
    @classmethod
    def _are_the_cells_own(cls, options: dict[str, Any]) -> dict[str, Any]:
        for name, value in options.items():
            if name in CELL_OPTIONS_WITH_KEYS:
                raise ValueError(f"for {name}, set {CELL_OPTIONS_WITH_KEYS[name]}")
            if isinstance(value, float) and not math.isfinite(value):
                raise ValueError(f"{name} must be finite")
        return options

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.residual and self.layers == 1:
            raise ValueError("residual joins layers to each other, so set layers to at least 2")
        if self.merge != "concat" and not self.bidirectional:
            raise ValueError("merge joins two directions, but bidirectional is false")
        return self


class EmbeddingOptions(ModelOptions):
    """With a front end for text."""

    embedding: int = Field(
        128, ge=1, le=4096, description="The width of a token's vector, or of a step of media."
    )
    spelling_units: int = Field(
        32, ge=1, le=4096, description="In each direction of the LSTM over a token's characters."
    )


class EncoderOptions(EmbeddingOptions):
    """With one for numbers and media too, which makes them fewer steps."""

    filters: int = Field(
        64,
        ge=0,
        le=4096,
        description="Of the convolutions over numbers or media; 0 leaves them out.",
    )
    stride: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="About how many steps the convolutions turn into one. Default: the median "
        "length / 48, or / 24 for video, rounded up; even for sound and images.",
    )
    augment: bool = Field(
        True, description="Whether training masks sounds and distorts line images."
    )


class PoolingOptions(EncoderOptions):
    """For one answer to a whole sequence."""

    pooling: Pooling = Field(
        "max",
        description="How the steps become one vector. In a bidirectional model, `last` reads each "
        "direction at its own end, and so excludes `residual`.",
    )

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


class TrainingOptions(Options):
    epochs: int | None = Field(
        None, ge=1, description="The most passes over the data. Default: by task."
    )
    batch_size: int | None = Field(
        None,
        ge=1,
        description="Rows in a batch; fewer if they are very long. Default: 32; 64 from 20,000 "
        "rows; 128 from 100,000.",
    )
    learning_rate: float = Field(
        0.004, gt=0, description="The peak, between a warm-up and a cosine decay."
    )
    weight_decay: float = Field(0.01, ge=0, description="That of the optimizer, AdamW.")
    clip_norm: float = Field(
        1.0,
        ge=0,
        description="The largest norm of a batch's mean gradient, over all weights; 0 for no "
        "clipping. With clipping, a gradient that overflows is dropped.",
    )
    truncate_every: int | None = Field(
        None,
        ge=1,
        le=2**24,
        description="The window of truncated backpropagation, in steps after any `model.stride`.",
    )
    pascanu_penalty: float = Field(
        0.0,
        ge=0,
        description="The weight of Pascanu's regulariser in each row's loss, for Elman cells.",
    )
    patience: int | None = Field(
        None,
        ge=1,
        description="Stops this many epochs after the one to keep. Default: half the epochs, and "
        "at least 5.",
    )
    tolerance: float | None = Field(
        None,
        ge=0,
        description="Keeps the last epoch whose validation loss is within this of the lowest. "
        "Default: 0.",
    )
    max_minutes: float = Field(
        8, gt=0, description="The budget for training. The schedule shrinks to end within it."
    )
    seed: int = Field(
        0,
        ge=0,
        lt=2**31,
        description="On one machine it repeats a run exactly, unless `max_minutes` shortened it.",
    )
    device: Literal["auto", "cpu", "gpu", "tpu"] = Field(
        "auto", description="`auto` takes a TPU, or else the GPUs, or else the CPU."
    )
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = Field(
        "float32", description="The type that training computes in."
    )
    micro_batches: int = Field(
        1, ge=1, le=4096, description="The parts of a batch whose gradients are accumulated."
    )
    warm_start: str | None = Field(
        None, description="The model to start from: `NAME`, `NAME/VERSION` or `NAME/LABEL`."
    )

    @field_validator("warm_start")
    @classmethod
    def _names_a_version(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(rf"{MODEL_NAME}(/[a-z0-9_-]{{1,63}})?", name):
            raise ValueError("write NAME for the live version, NAME/VERSION or NAME/LABEL")
        return name


class PromotionOptions(Options):
    """When a new version counts as clearly worse than the live one."""

    metric: str | None = Field(
        None,
        description="The metric by which a new version is compared with the live one. Default: by "
        "task.",
    )
    margin: float | None = Field(
        None,
        ge=0,
        description="How much worse, in the metric's units, still goes live. Default: the larger "
        "of 2% of the live score and two standard errors of the difference.",
    )


class Heading(Options):
    name: str = Field(description="The model's name: up to 100 letters, digits, `_`, `.` and `-`.")
    task: str = Field(description="What the model does, which decides the other keys.")

    @field_validator("name")
    @classmethod
    def _is_a_model_name(cls, name: str) -> str:
        if not re.fullmatch(MODEL_NAME, name):
            raise ValueError("use up to 100 letters, digits, _, . and -, led by a letter or digit")
        if name.lower() == CONFIG:
            raise ValueError("that is the name of TF Serving's file among the models")
        return name

    @field_validator("task")
    @classmethod
    def _is_a_task(cls, name: str) -> str:
        if name not in task_names():
            raise ValueError(f"there is no task {name!r}. {suggest(name, task_names())}")
        return name


class Job(Heading):
    # The task's metrics, and those that have a curve in training. The main one comes first.
    METRICS: ClassVar[dict[str, Direction]]
    CURVES: ClassVar[dict[str, Direction]]

    data: DataOptions
    model: ModelOptions = Field(default_factory=ModelOptions)
    training: TrainingOptions = Field(default_factory=TrainingOptions)
    promotion: PromotionOptions = Field(default_factory=PromotionOptions)
    search: SearchOptions | None = None

    @model_validator(mode="after")
    def _names_its_own_metrics_and_keys(self) -> Self:
        _check_metric("promotion.metric", self.promotion.metric, self.METRICS)
        if self.search:
            _check_metric("search.metric", self.search.metric, self.CURVES)
            self.search.check_against(self)
        return self

    @model_validator(mode="after")
    def _penalty_fits_the_cell(self) -> Self:
        if self.training.pascanu_penalty and cell_files()[self.model.cell] != "elman":
            raise ValueError(
                f"training.pascanu_penalty is defined for Elman cells, but model.cell is "
                f"{self.model.cell}. Set it to elman, or drop the penalty"
            )
        return self

    def given_keys(self) -> dict[str, Any]:
        """As JSON, without the defaults, which a warm start must tell from choices."""
        return self.model_dump(mode="json", exclude_unset=True)

    def with_defaults(self, **sections: dict[str, Any]) -> Self:
        """A copy in which those of the given keys that are None have the given values."""
        return self.with_values(
            **{
                name: {k: v for k, v in values.items() if getattr(getattr(self, name), k) is None}
                for name, values in sections.items()
            }
        )

    def with_values(self, **sections: dict[str, Any]) -> Self:
        """A copy with some keys of some sections replaced."""
        return self.model_copy(
            update={
                name: getattr(self, name).model_copy(update=values)
                for name, values in sections.items()
            }
        )


def _check_metric(key: str, metric: str | None, known: dict[str, Direction]) -> None:
    if metric is not None and metric not in known:
        raise ValueError(f"{key}: there is no {excerpt(metric)} to go by. {suggest(metric, known)}")
