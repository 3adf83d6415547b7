"""The job keys that say how a table becomes sequences."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from recurra.data import patterns
from recurra.data.frequency import Frequency
from recurra.errors import excerpt
from recurra.keys import inherited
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
    input: Names | None = Field(
        None,
        min_length=1,
        description="The column or columns of the sequence. Default: the format's own.",
    )
    target: str | None = Field(
        None, description="The column to predict. Default: the format's own."
    )
    static: Names | None = Field(
        None, description="Columns with one number or category for the whole sequence."
    )
    categories: Names | None = Field(
        None, description="Those of `static` that are categories. Default: from the cells."
    )
    ignore: Names | None = Field(
        None,
        description="What an open range such as `t1..` leaves out. Default: the job's other "
        "columns.",
    )
    kind: Kind | None = Field(None, description="What the input is. Default: from the cells.")
    tokens: Tokens | None = Field(None, description="How a text is split. Default: from the texts.")
    series: str | None = Field(
        None, description="The sequence's id, in a table with a row for each step."
    )
    group: str | None = Field(
        None, description="A column whose values each stay on one side of the split."
    )
    time: str | None = Field(
        None, description="Orders a series's steps, or else holds out the latest rows."
    )
    length: str | None = Field(
        None,
        description="The column that says how many steps are real; the rest is cut off. `''` "
        "turns it off. Default: an NPZ or MATLAB file's array of lengths.",
    )
    format: str | None = Field(None, description="The files' format. Default: from the ending.")
    encoding: str = Field("utf-8", description="The files' encoding.")
    header: bool | None = Field(
        None, description="Whether a table has a header. Default: from the cells."
    )
    sheet: str | None = Field(None, description="The sheet of an Excel file. Default: the first.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark. Default: from the cells."
    )
    dates: DateOrder | None = Field(
        None, description="The order of a date's parts. Default: from the cells."
    )
    pattern: str | None = Field(
        None, description="Finds columns in the names of media files, as in `{label}_*`."
    )
    height: int | None = Field(
        None,
        ge=4,
        le=512,
        description="In pixels. Default: for images their median, from 16 to 40; for video 48.",
    )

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

    target: Names | None = Field(  # type: ignore[assignment]
        None,
        min_length=1,
        description="The column or columns of numbers to predict. Default: the format's own.",
    )

    def target_names(self) -> list[str]:
        return self.target or []


class StepColumns(_WithTargets):
    """For numbers with a target at each step. Each column of `target` adds channels to it."""

    kind: Literal["numbers"] = inherited(Columns, "kind", default="numbers")
    tokens: None = Field(None, description="Not for this task.")
    mask: str | None = Field(
        None,
        description="The column that is 1 or true at the steps that count. `''` turns it off. "
        "Default: a file's `mask` or `masks`.",
    )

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

    target: str | list[str] | None = inherited(  # type: ignore[assignment]
        Columns, "target", note="Or a column for each label."
    )
    multi_label: bool | None = Field(
        None,
        description="Whether a record has any number of labels. Default: whether the target is "
        "several columns, or its cells are lists.",
    )
    label_separators: str = Field(
        ",;|",
        min_length=1,
        description="The characters between a record's labels, where they are text.",
    )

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

    kind: Literal["text", "numbers"] | None = inherited(Columns, "kind")
    tokens: Literal["given"] = Field(  # type: ignore[assignment]
        "given", description="The data comes split into tokens."
    )

    @property
    def target_form(self) -> TargetForm:
        return "tags"

    @property
    def most_steps(self) -> int:
        return MAX_RECORDING_STEPS


class TranslationColumns(Columns):
    """For a text or a sound as the target."""

    tokens: Tokens | None = Field(
        None,
        validation_alias=AliasChoices("input_tokens", "tokens"),
        description="How the source is split. It may be written `input_tokens`. Default: from the "
        "texts.",
    )
    target_kind: Literal["text", "sound"] | None = Field(
        None, description="What the target is. Default: `sound` if it names sound files."
    )

    @property
    def target_form(self) -> TargetForm:
        return self.target_kind or "text"


class TranscriptColumns(Columns):
    """For a text that spells out its input, in order."""

    kind: Literal["numbers", "sound", "image", "video", "roll"] | None = inherited(Columns, "kind")

    @property
    def target_form(self) -> TargetForm:
        return "text"


class DocumentColumns(Columns):
    """For a text or a piece of music that is its own target."""

    input: Names | None = Field(
        None,
        min_length=1,
        max_length=1,
        description="The one column of text or music. Default: the format's own.",
    )
    kind: Literal["text", "roll"] | None = inherited(Columns, "kind")
    tokens: Tokens | None = inherited(Columns, "tokens", "`char`.")
    target: str | None = inherited(
        Columns, "target", default=None, note="It is refused, as the input is its own target."
    )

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

    input: Names | None = Field(
        None, min_length=1, description="Covariates known only of the past."
    )
    target: Names | None = inherited(_WithTargets, "target", "a lone column of numbers.")
    categories: Names | None = inherited(Columns, "categories", note="Or of `input` and `known`.")
    known: Names | None = Field(None, description="Covariates that are known ahead too.")
    series: Names | None = Field(  # type: ignore[assignment]
        None,
        min_length=1,
        description="The column or columns of a series's id, or `(file)`. Default: a column with "
        "a name like `id` whose values recur.",
    )
    time: Names | None = Field(  # type: ignore[assignment]
        None,
        min_length=1,
        max_length=6,
        description="The column of times, or those of their parts. Default: a column of dates, or "
        "one called `time` or `step`.",
    )
    layout: Literal["long", "wide"] = Field(
        "long",
        description="`long` has a row for each step of a series; `wide` for each series or time.",
    )
    horizon: int | None = Field(
        None,
        ge=1,
        le=MAX_HORIZON,
        description="How many steps are forecast. Default: the length of `data.test`; or else the "
        "calendar's season, if that is at most 100 steps and a third of the longest "
        "series; or else 1.",
    )
    frequency: str | None = Field(
        None,
        description="Such as `15min`, `hour`, `day`, `business_day`, `week`, `month`, `quarter` "
        "or `year`; or a number. Default: from the times.",
    )
    season: Seasons | None = Field(
        None,
        min_length=1,
        max_length=2,
        description="In steps. The first is that of MASE and of seasonal naive. Default: 24 and "
        "168 for hours, 7 for days, 12 for months; from the readings if they have no "
        "dates or show another.",
    )
    timezone: str | None = Field(None, description="That of local times, such as `Europe/Paris`.")
    absent: Literal["missing", "zero"] = Field(
        "missing", description="What an absent row stands for."
    )
    kind: Literal["history"] = inherited(  # type: ignore[assignment]
        Columns, "kind", default="history"
    )
    tokens: None = Field(None, description="Not for this task.")
    group: None = Field(None, description="Not for this task.")
    length: None = Field(None, description="Not for this task.")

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
