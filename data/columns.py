"""The job keys that say how a table becomes sequences."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from recurra.data import patterns
from recurra.data.frequency import Frequency
from recurra.errors import excerpt
from recurra.limits import MAX_HORIZON, MAX_RECORDING_STEPS, MAX_STEPS, MAX_WINDOW
from recurra.options import Options

SPLITS = ("train", "validation", "test")
WHOLE_FILE = "(file)"  # As `series`, it makes each file one sequence.

Kind = Literal["text", "numbers", "sound", "image", "video", "roll"]
Tokens = Literal["word", "char", "subword", "space"]
TargetForm = Literal[
    "label", "labels", "amounts", "numbers", "tags", "text", "sound", "none", "future"
]
DateOrder = Literal["day_first", "month_first", "year_first"]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str | int) else v)]


class Columns(Options):
    input: Names | None = Field(None, min_length=1)
    target: str | None = None
    static: Names | None = None
    categories: Names | None = None
    ignore: Names | None = None
    kind: Kind | None = None
    tokens: Tokens | None = None
    series: str | None = None
    group: str | None = None
    time: str | None = None
    length: str | None = None
    format: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: DateOrder | None = None
    pattern: str | None = None
    height: int | None = Field(None, ge=4, le=512)

    @field_validator("pattern")
    @classmethod
    def _marks_fields(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            patterns.compiled(pattern)
        return pattern

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; try utf-8, cp1252 or latin-1") from None
        return name

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        inputs = [plain_name(name) for name in [*(self.input or []), *(self.static or [])]]
        for key, names in {"input, with static,": inputs, "target": self.target_names()}.items():
            if len(set(map(plain_name, names))) < len(names):
                raise ValueError(f"{key} names a column twice; list each once")
        for target in self.target_names():
            if plain_name(target) in inputs:
                raise ValueError(f"{target!r} is both the target and an input; drop it from input")
        if stray := [name for name in self.categories or [] if name not in (self.static or [])]:
            raise ValueError(f"categories names {stray[0]!r}; list it in static too")
        if self.length and (self.series or self.kind == "text"):
            raise ValueError("length cuts the padding off a record's numbers; drop it")
        if self.group and self.time and not self.series and self.target_form != "tags":
            raise ValueError("group and time each choose the validation rows; keep one of them")
        if self.series and self.kind == "text" and self.target_form != "tags":
            raise ValueError("series joins rows of numbers; drop it or set kind to numbers")
        return self

    @property
    def target_form(self) -> TargetForm:
        return "label"

    @property
    def most_steps(self) -> int:
        return MAX_STEPS

    def target_names(self) -> list[str]:
        return [self.target] if self.target else []

    def numeric_targets(self) -> list[str]:
        return []

    def is_category(self, name: str) -> bool:
        return name in (self.categories or [])

    def names(self) -> list[str]:
        """Every column that is read."""
        series = None if self.series == WHOLE_FILE else self.series
        extras = (*self.target_names(), series, self.group, self.time, self.length)
        inputs = [*(self.input or []), *(self.static or [])]
        return list(dict.fromkeys([*inputs, *filter(None, extras)]))

    def outside_training(self) -> Self:
        """Without the columns that only choose validation rows, which other files need not have."""
        return self.model_copy(update={"group": None, "time": self.series and self.time})


class _WithTargets(Columns):
    """For a target of one column or several."""

    target: Names | None = Field(None, min_length=1)  # type: ignore[assignment]

    def target_names(self) -> list[str]:
        return self.target or []


class StepColumns(_WithTargets):
    """For numbers with a target at each step. Each column of `target` adds channels to it."""

    kind: Literal["numbers"] = "numbers"
    tokens: None = None
    mask: str | None = None

    @model_validator(mode="after")
    def _mask_is_not_a_target(self) -> Self:
        if self.mask and plain_name(self.mask) in map(plain_name, self.target_names()):
            raise ValueError(f"{self.mask!r} is both the target and its mask; drop the mask")
        return self

    @property
    def target_form(self) -> TargetForm:
        return "numbers"

    def numeric_targets(self) -> list[str]:
        return self.target_names()

    def names(self) -> list[str]:
        return list(dict.fromkeys([*super().names(), *filter(None, [self.mask])]))


class LabelColumns(Columns):
    """For one label a record, or any number of them."""

    target: str | list[str] | None = None  # type: ignore[assignment]
    multi_label: bool | None = None
    label_separators: str = Field(",;|", min_length=1)

    @field_validator("target")
    @classmethod
    def _lone_column_is_a_name(cls, target: Any) -> Any:
        return target[0] if isinstance(target, list) and len(target) == 1 else target

    @model_validator(mode="after")
    def _columns_are_labels(self) -> Self:
        if isinstance(self.target, list) and self.multi_label is False:
            raise ValueError("each column of target is a label of its own; drop multi_label")
        return self

    def target_names(self) -> list[str]:
        return self.target if isinstance(self.target, list) else super().target_names()

    @property
    def target_form(self) -> TargetForm:
        return "labels" if self.multi_label else "label"


class TagColumns(Columns):
    """For a tag at each token or step."""

    kind: Literal["text", "numbers"] | None = None
    tokens: Literal["given"] = "given"  # type: ignore[assignment]

    @property
    def target_form(self) -> TargetForm:
        return "tags"

    @property
    def most_steps(self) -> int:
        return MAX_RECORDING_STEPS


class TranslationColumns(Columns):
    """For a text or a sound as the target."""

    tokens: Tokens | None = Field(None, validation_alias=AliasChoices("input_tokens", "tokens"))
    target_kind: Literal["text", "sound"] | None = None

    @property
    def target_form(self) -> TargetForm:
        return self.target_kind or "text"


class TranscriptColumns(Columns):
    """For a text that spells out its input, in order."""

    kind: Literal["numbers", "sound", "image", "video", "roll"] | None = None

    @property
    def target_form(self) -> TargetForm:
        return "text"


class DocumentColumns(Columns):
    """For a text or a piece of music that is its own target."""

    input: Names | None = Field(None, min_length=1, max_length=1)
    kind: Literal["text", "roll"] | None = None

    @field_validator("target")
    @classmethod
    def _is_absent(cls, target: Any) -> None:
        if target is not None:
            raise ValueError(
                "the text is its own target. Name its column as input, and any label or number "
                "that it depends on under static"
            )

    @property
    def target_form(self) -> TargetForm:
        return "none"


class AmountColumns(_WithTargets):
    """For one or more numbers a record."""

    @property
    def target_form(self) -> TargetForm:
        return "amounts"


Seasons = Annotated[
    list[Annotated[int, Field(ge=1, le=MAX_WINDOW // 2)]],
    BeforeValidator(lambda value: [value] if isinstance(value, int) else value),
]


class SeriesColumns(_WithTargets):
    """For series to forecast. `input` is known only of the past, and `known` also ahead."""

    known: Names | None = None
    series: Names | None = Field(None, min_length=1)  # type: ignore[assignment]
    time: Names | None = Field(None, min_length=1, max_length=6)  # type: ignore[assignment]
    layout: Literal["long", "wide"] = "long"
    horizon: int | None = Field(None, ge=1, le=MAX_HORIZON)
    frequency: str | None = None
    season: Seasons | None = Field(None, min_length=1, max_length=2)
    timezone: str | None = None
    absent: Literal["missing", "zero"] = "missing"
    kind: Literal["history"] = "history"  # type: ignore[assignment]
    tokens: None = None
    group: None = None
    length: None = None

    @field_validator("frequency")
    @classmethod
    def _is_a_frequency(cls, text: str | None) -> str | None:
        return text and str(Frequency.parse(text))

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{excerpt(name)} is no time zone; try Europe/Paris or UTC") from None

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        # A lone target is read anyway, and one of several may be read for the others too.
        targets, static = self.target_names(), self.static or []
        for names in ([*self.covariates(), *static], [*targets, *(self.known or []), *static]):
            plain = list(map(plain_name, names))
            if twice := [name for name in names if plain.count(plain_name(name)) > 1]:
                raise ValueError(f"{twice[0]!r} is named twice; list it once, under one key")
        if stray := set(self.categories or []) - {*self.covariates(), *static}:
            raise ValueError(f"categories names {min(stray)!r}; list it in input, known or static")
        if self.layout == "wide" and self.covariates() and not self.time:
            raise ValueError("a row a series has no room for input or known; use layout: long")
        return self

    @property
    def target_form(self) -> TargetForm:
        return "future"

    def past_names(self) -> list[str]:
        known = [*(self.known or []), *(self.target_names() if len(self.target or []) == 1 else [])]
        return [n for n in self.input or [] if plain_name(n) not in map(plain_name, known)]

    def covariates(self) -> list[str]:
        return [*self.past_names(), *(self.known or [])]

    def names(self) -> list[str]:
        series = [name for name in self.series or [] if name != WHOLE_FILE]
        named = [*self.target_names(), *self.covariates(), *(self.static or []), *series]
        return list(dict.fromkeys([*named, *(self.time or [])]))

    def outside_training(self) -> Self:
        return self


def plain_name(column: str) -> str:
    """A column's name without the case and spacing that differ from one export to the next."""
    return "_".join(column.casefold().replace("_", " ").split())
