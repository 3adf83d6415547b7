"""What each column of a file seems to hold, for writing a job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from recurra.data import cells, grid, times
from recurra.data.columns import Columns, plain_name
from recurra.data.kinds import Content, content_of
from recurra.data.listed_files import names_a_file
from recurra.data.readers import READERS, reader_for
from recurra.data.sources import ROWS_IN_TABLE, column_names, first_table

_ID = re.compile(r"(.*_)?(id|uuid|key|index|row|no|series|sequence|recording|session)|unnamed.*|")
_TIME = re.compile(r"(.*_)?(t|time|timestamp|date|datetime|step|frame|seconds?|ms)")
_CELLS_LOOKED_AT = 2_000_000
_SAMPLE = 200


@dataclass
class Column:
    name: str
    cells: Sequence[Any]

    @cached_property
    def content(self) -> Content:
        return "readings" if names_a_file(self.cells[0]) else content_of(self.cells)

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

    def series(self) -> Column | None:
        """The id of a table with a row a step."""
        if any(column.is_text or column.is_numeric_sequence for column in self.columns):
            return None
        ids = (c for c in self.columns if c.is_id and 3 * c.distinct <= len(c.cells))
        return max(ids, key=lambda column: column.distinct, default=None)


def survey(file: Path, options: Columns) -> Survey:
    reader, keys = reader_for(file, options), {}
    options = options.model_copy(update={"format": reader.__name__.rpartition(".")[2]})
    names = column_names(file, options)
    own_input, own_target = getattr(reader, "INPUT", None), getattr(reader, "TARGET", None)
    if own_input:
        names = [*own_input, *([own_target] if own_target in names else [])]
    elif (
        reader is READERS["csv"] and options.header is None and _lacks_header(file, options, names)
    ):
        keys["header"] = False
        names = column_names(file, options := options.model_copy(update=keys))
    plain = list(map(plain_name, names))
    usable = [name for name in names if name.strip() and plain.count(plain_name(name)) == 1]
    rows = min(ROWS_IN_TABLE, _CELLS_LOOKED_AT // max(1, len(usable)))
    table = first_table(file, options.model_copy(update={"input": usable or ["input"]}), rows)
    columns = [Column(name, table.cells[name]) for name in usable]
    return Survey(columns, keys, own_input, own_target if own_target in names else None)


def _lacks_header(file: Path, options: Columns, names: list[str]) -> bool:
    rows = READERS["csv"].top_rows(file, options)
    numbers = [int(name) for name in names if name.isdecimal()]
    counts_up = len(numbers) > 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return rows[:1] == [names] and not counts_up and grid.starts_with_a_record(rows)
