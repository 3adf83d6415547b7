"""The keys of a job's `search` section, which `recurra tune` explores."""

from collections.abc import Iterator
from typing import Any, Self, get_args

from pydantic import BaseModel, Field, field_validator, model_validator

from recurra.errors import InputError, excerpt
from recurra.options import Options
from recurra.pipeline.parsing import check_alone, parse_options

_SECTIONS = ("model", "training")
# Trials are ranked against each other, so they share their rows, their start and their device.
_SHARED = ("training.seed", "training.device", "training.warm_start")
_MAX_CHOICES = 100


class Range(Options):
    low: int | float = Field(description="The least value to try.")
    high: int | float = Field(description="The greatest.")
    log: bool = Field(False, description="Whether values are drawn on a logarithmic scale.")

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if self.log and self.low <= 0:
            raise ValueError("with log, low must be above 0")
        return self


class SearchOptions(Options):
    trials: int = Field(
        20,
        ge=1,
        le=10_000,
        description="The most trials. A search ends sooner if it has tried every point.",
    )
    max_minutes: float | None = Field(
        None,
        gt=0,
        description="No trial starts after this long. `training.max_minutes` bounds each one.",
    )
    metric: str | None = Field(
        None, description="The validation curve that ranks trials. Default: the task's first."
    )
    space: dict[str, Range | list[Any]] = Field(
        default_factory=dict,
        validate_default=True,
        description="For one key or more, a list of choices or `{low, high, log}`. These may "
        "also stand directly under `search`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _gathers_the_space(cls, keys: Any) -> Any:
        """The keys to explore may also stand beside the settings."""
        if not isinstance(keys, dict) or not isinstance(space := keys.get("space") or {}, dict):
            return keys
        beside = {k: v for k, v in keys.items() if str(k).partition(".")[0] in _SECTIONS}
        settings = {key: value for key, value in keys.items() if key not in beside}
        return settings | {"space": dict(_flattened(space | beside))}

    @field_validator("space")
    @classmethod
    def _is_not_empty(cls, space: dict[str, Any]) -> dict[str, Any]:
        if not space:
            raise ValueError("name a key to explore, as in `model.units: [64, 128]`")
        return space

    def check_against(self, job: BaseModel) -> None:
        """Each choice and bound by itself. A trial fails if its values do not go together."""
        for key, values in self.space.items():
            section, name, *inner = key.split(".")
            options = type(getattr(job, section))
            for value in (values.low, values.high) if isinstance(values, Range) else values:
                given = {name: {".".join(inner): value} if inner else value}
                try:
                    check_alone(options, given, section)
                except InputError as error:
                    raise InputError(f"search: {error}") from None
            kind = options.model_fields[name].annotation
            if (
                isinstance(values, Range)
                and not inner
                and not {int, float} & {kind, *get_args(kind)}
            ):
                raise InputError(f"search.{key}: it is not a number, so give a list of choices.")


def _flattened(keys: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Range | list[Any]]]:
    for name, values in keys.items():
        key = f"{prefix}{name}"
        is_section = key in _SECTIONS or (key == "model.cell_options" and isinstance(values, dict))
        if is_section and isinstance(values, dict):
            yield from _flattened(values, f"{key}.")
        elif is_section or key.partition(".")[0] not in _SECTIONS or key in _SHARED:
            raise InputError(
                f"search: {excerpt(key)} cannot be explored. Name keys of model and training, "
                f"other than {', '.join(_SHARED)}."
            )
        elif isinstance(values, dict):
            yield key, parse_options(Range, values, f"search.{key}")
        elif isinstance(values, list) and 1 <= len(values) <= _MAX_CHOICES:
            yield key, values
        else:
            raise InputError(
                f"search.{key}: give a list of 1 to {_MAX_CHOICES} choices, or a range such as "
                f"{{low: 0.001, high: 0.1, log: true}}, not {excerpt(values)}."
            )
