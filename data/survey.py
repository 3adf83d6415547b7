"""What each column of a file seems to hold, for writing a job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from recurra.data import cells, grid, times
from recurra.data.columns import Columns, plain_name
from recurra.data.kinds import Content, content_of
from recurra.data.listed_files import names_a_file
from recurra.data.media_kinds import is_a_matrix, medium_of
from recurra.data.readers import BY_SUFFIX, READERS, reader_for
from recurra.data.sources import ROWS_IN_TABLE, column_names, first_table
from recurra.data.table import suffix_of
from recurra.errors import InputError
from recurra.media import music

SPLIT_WORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev", "devel"),
    "test": ("test", "testing"),
}

_LABEL = re.compile(r"(.*_)?(labels?|targets?|class|category|intent|sentiment|activity|y)")
_ID = re.compile(r"(.*_)?(id|uuid|key|index|row|no|series|sequence|recording|session)|unnamed.*|")
_TIME = re.compile(r"(.*_)?(t|ds|time|timestamp|date|datetime|step|frame|seconds?|ms)")
_GROUPED = re.compile(r"-?\d{1,3}(\.\d{3})+,\d\d")  # An amount such as 1.234,50.
_CELLS_LOOKED_AT = 2_000_000
_SAMPLE = 200


@dataclass
class Column:
    name: str
    cells: Sequence[Any]

    @cached_property
    def medium(self) -> str | None:
        return medium_of(self.cells)

    @property
    def is_music(self) -> bool:
        if not is_a_matrix(first := self.cells[0]):
            return self.medium == "roll"
        try:
            return bool(music.from_steps(first).any())
        except ValueError:
            return False

    @cached_property
    def content(self) -> Content:
        if names_a_file(self.cells[0]) or self.medium:
            return "readings"
        sample = [cell for cell in self.cells[:_SAMPLE] if not cells.is_missing(cell)]
        is_grouped = any(_GROUPED.fullmatch(str(cell).strip()) for cell in sample)
        return "number" if is_grouped and cells.decimal_mark(sample) else content_of(self.cells)

    @cached_property
    def values(self) -> list[str] | None:
        """None unless each cell is one value."""
        try:
            return list(map(cells.category, self.cells))
        except ValueError:
            return None

    @cached_property
    def distinct(self) -> int:
        return len(set(self.values or range(len(self.cells))))

    @property
    def is_numeric_sequence(self) -> bool:
        return self.content in ("readings", "whole numbers")

    @cached_property
    def is_text(self) -> bool:
        """Words that seldom recur whole, or that are long."""
        if self.content != "words" or self.is_id or self.is_time:
            return False
        lengths = [len(str(cell).split()) for cell in self.cells[:_SAMPLE]]
        return 2 * self.distinct > len(self.cells) or sum(lengths) >= 4 * len(lengths)

    @cached_property
    def is_measured(self) -> bool:
        """Whether it has fractions, as no label does."""
        values = self.values if self.content == "number" else None
        return any(re.search(r"[.,]\d*[1-9]", value) for value in values or [])

    @property
    def can_be_label(self) -> bool:
        """By its values alone, of which it has few."""
        if self.values is None or self.is_numeric_sequence or self.is_time:
            return False
        is_few = 1 < self.distinct <= len(self.cells) / 3 and "" not in self.values
        return is_few and not (self.is_measured or self.is_id or self.is_text)

    @property
    def is_named_a_label(self) -> bool:
        return bool(_LABEL.fullmatch(plain_name(self.name)))

    @property
    def is_id(self) -> bool:
        return bool(_ID.fullmatch(plain_name(self.name)))

    @cached_property
    def is_time(self) -> bool:
        if self.content == "number":
            return bool(_TIME.fullmatch(plain_name(self.name)))
        try:
            order = times.order_of(self.cells[:_SAMPLE]) or "day_first"
            return bool([times.seconds(cell, order) for cell in self.cells[:_SAMPLE]])
        except ValueError:
            return False

    def is_constant_within(self, series: "Column") -> bool:
        pairs = zip(series.values or [], self.values or [], strict=False)
        return self.values is not None and len(set(pairs)) == series.distinct


@dataclass
class Survey:
    columns: list[Column]
    keys: dict[str, Any]  # The data keys that reading it needs.
    format_input: list[str] | None = None
    format_target: str | None = None
    format: str = "csv"
    of_other_splits: list[str] = field(default_factory=list)  # Such as x_test, beside x_train.
    named_column: str | None = None  # Of parallel files, the one that the user pointed at.

    def series(self) -> Column | None:
        """The id of a table with a row a step."""
        if any(column.is_text or column.is_numeric_sequence for column in self.columns):
            return None
        ids = (c for c in self.columns if c.is_id and 3 * c.distinct <= len(c.cells))
        return max(ids, key=lambda column: column.distinct, default=None)


def survey(
    file: Path, options: Columns, others: Sequence[Path] = (), is_ragged: bool = False
) -> Survey:
    """`others` are files of other splits, which would share its header."""
    format, keys = format_of(file, options), dict[str, Any]()
    reader, options = READERS[format], options.model_copy(update={"format": format})
    names = column_names(file, options)
    own_input, own_target = getattr(reader, "INPUT", None), getattr(reader, "TARGET", None)
    if format == "media":
        own_target, keys = reader.labelling(file, options)
        options = options.model_copy(update=keys | {"target": own_target})
        names = [*reader.INPUT, *filter(None, [own_target])]
    elif own_input:
        names = [*own_input, *([own_target] if own_target in names else [])]
    elif hasattr(reader, "top_rows") and options.header is None:
        headers = (map(plain_name, column_names(other, options)) for other in others)
        is_unshared = any(set(map(plain_name, names)).isdisjoint(each) for each in headers)
        if is_unshared or _lacks_header(reader.top_rows(file, options), names):
            keys["header"] = False
        elif sum(map(str.isdecimal, names)) == len(names):
            keys["header"] = True
        names = column_names(file, options := options.model_copy(update=keys))
    elif format == "parallel":
        names = _parallel_endings(file)
        # The job may then leave out this file's own ending, which is what shows the format.
        keys |= {"format": format} if len(names) > 2 else {}
    has_index = hasattr(reader, "top_rows") and len(names) > 1 and not names[0].strip()
    header, names = names, ["1", *names[1:]] if has_index and "1" not in names else names
    unread = _of_other_splits(names)
    names = [name for name in names if name not in unread]
    plain = list(map(plain_name, names))
    usable = [name for name in names if name.strip() and plain.count(plain_name(name)) == 1]
    if is_ragged and hasattr(reader, "top_rows"):
        top = reader.top_rows(file, options)
        top = top[top.index(header) + 1 :] if options.header is not False and header in top else top
        padded = zip(*(row + [""] * (len(names) - len(row)) for row in top or [[]]), strict=False)
        return Survey([Column(*c) for c in zip(names, padded, strict=False) if c[0].strip()], keys)
    rows = min(ROWS_IN_TABLE, _CELLS_LOOKED_AT // max(1, len(usable)))
    table = first_table(file, options.model_copy(update={"input": usable or ["input"]}), rows)
    columns = [Column(name, table.cells[name]) for name in usable]
    if has_index and usable[:1] == ["1"] and not columns[0].is_time:  # It only counts the rows.
        del columns[0]
    return Survey(
        columns, keys, own_input, own_target if own_target in names else None, format, unread
    )


def format_of(file: Path, options: Columns) -> str:
    """Parallel files too, which a job shows by naming their endings."""
    try:
        return reader_for(file, options).__name__.rpartition(".")[2]
    except InputError:
        endings = _parallel_endings(file)
        if options.format or len(endings) < 2 or suffix_of(file)[1:] not in endings:
            raise
        return "parallel"


def _parallel_endings(file: Path) -> list[str]:
    splits = [word for words in SPLIT_WORDS.values() for word in words]
    endings = READERS["parallel"].endings(file)
    return [e for e in endings if e.lower() not in splits and f".{e.lower()}" not in BY_SUFFIX]


def _of_other_splits(names: list[str]) -> list[str]:
    others = (*SPLIT_WORDS["validation"], *SPLIT_WORDS["test"])
    trained = [plain for plain in map(plain_name, names) if "train" in plain]
    twins = {re.sub("train(ing)?", word, plain) for plain in trained for word in others}
    return [name for name in names if plain_name(name) in twins]


def _lacks_header(rows: list[list[str]], names: list[str]) -> bool:
    return rows[:1] == [names] and not grid.counts_up(names, 3) and grid.starts_with_a_record(rows)
