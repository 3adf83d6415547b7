"""Sequences with their targets, read from files as the job's columns say."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from recurra.data import cells
from recurra.data.columns import Columns, Kind, StepColumns
from recurra.data.listed_files import load_listed_files
from recurra.data.readers import read_tables
from recurra.data.step_targets import read_step_targets
from recurra.data.table import Place, Table
from recurra.errors import InputError
from recurra.limits import MAX_CHARACTERS, MAX_STEPS

_DECIMAL_COMMAS = re.compile(r"-?\d+,\d+([\s;]+-?\d+(,\d+)?)*")


@dataclass(frozen=True, slots=True)
class Example:
    place: Place
    input: Any  # A text for each input column, or an array [steps, channels].
    target: Any = None  # A label, or an array [steps, channels] that is NaN where it is unused.
    series: str | None = None
    group: str | None = None
    time: float | None = None

    @property
    def label(self) -> str | None:
        return self.target if isinstance(self.target, str) else None

    def fingerprint(self) -> int:
        """64 bits that tell this input from others, wherever it stands and whatever its target."""
        is_array = isinstance(self.input, np.ndarray)
        content = self.input.tobytes() if is_array else ascii(tuple(self.input)).encode()
        return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())

    def instance(self, inputs: Iterable[str]) -> dict[str, Any]:
        """The example as a client would send it to a signature with these inputs."""
        if isinstance(self.input, np.ndarray):
            return {"values": self.input}
        return dict(zip(inputs, self.input, strict=True))


def read_examples(
    files: Sequence[Path], columns: Columns, channels: int | None = None
) -> tuple[list[Example], Kind]:
    """The examples, and their kind. Numbers must have `channels`, or else all equally many."""
    inputs = columns.input or []
    # A file at a time, as each may count its ids from 1, and have a mask or a length or not.
    tables = read_tables(files, columns)
    if columns.series:
        examples = [example for pair in tables for example in _join_series(*pair)]
        return _checked_numbers(examples, channels), "numbers"

    pairs = list(tables)
    for file, (table, own) in zip(files, pairs, strict=True):
        load_listed_files(table, file, own)
    whole = Table.joined((table for table, _ in pairs), columns.names())
    if (columns.kind or _infer_kind(whole, inputs)) == "text":
        texts = zip(*(cells.parse_column(whole, name, _short_text) for name in inputs), strict=True)
        return _rows(whole, columns, list(texts)), "text"
    examples = []
    for table, own in pairs:
        lengths = _optional(table, own.length, cells.count)
        arrays = cells.parse_channels(table, inputs, cells.steps, lengths)
        examples += _rows(table, own, arrays, lengths)
    return _checked_numbers(examples, channels), "numbers"


def _rows(
    table: Table, columns: Columns, inputs: Sequence[Any], lengths: Sequence[int | None] = ()
) -> list[Example]:
    if isinstance(columns, StepColumns):
        targets = read_step_targets(table, columns, lengths or [None] * len(inputs))
    else:
        targets = _optional(table, columns.target, cells.name)
    series, groups = (_optional(table, c, cells.name) for c in (columns.series, columns.group))
    times = _optional(table, columns.time, cells.time)
    rows = zip(table.places, inputs, targets, series, groups, times, strict=True)
    return [Example(*row) for row in rows]


def _optional(table: Table, column: str | None, parse: Callable[[Any], Any]) -> list[Any]:
    return cells.parse_column(table, column, parse) if column else [None] * len(table.places)


def _infer_kind(table: Table, inputs: Sequence[str]) -> Kind:
    kinds = {column: _kind_of(column, table.cells[column]) for column in inputs}
    if len(set(kinds.values())) > 1:
        found = ", ".join(f"{column!r} holds {kind}" for column, kind in kinds.items())
        raise InputError(f"data.input mixes kinds: {found}. Keep one kind, or set data.kind: text.")
    return kinds[inputs[0]]


def _kind_of(column: str, column_cells: Sequence[Any]) -> Kind:
    """Goes by the majority, so that one bad cell is reported and does not turn numbers to text."""
    filled = [cell for cell in column_cells if not cells.is_blank(cell)]
    if not filled:
        raise InputError(f"Column {column!r} is empty in every record. Check data.input.")
    sample = filled[:: max(1, len(filled) // 200)]
    numeric = [(cell, length) for cell in sample if (length := _numeric_length(cell)) is not None]
    if len(numeric) <= len(sample) / 2:
        return "text"
    if all(length == 1 for _, length in numeric):
        raise InputError(
            f"Column {column!r} holds one number a row, not a sequence. If each row is a step, set "
            "data.series to the column that says which sequence it belongs to. If these are "
            "strings of digits, set data.kind: text."
        )
    if all(isinstance(cell, str) and "".join(cell.split()).isdigit() for cell, _ in numeric):
        raise InputError(
            f"Column {column!r} holds whole numbers, which could be readings or token ids. Set "
            "data.kind to numbers or to text."
        )
    return "numbers"


def _numeric_length(cell: Any) -> int | None:
    """How many readings the cell holds, or None if it is not made of numbers."""
    # Counted apart, so that decimal commas get the error for numbers and do not pass as text.
    if isinstance(cell, str) and _DECIMAL_COMMAS.fullmatch(cell.strip()):
        return cell.count(",")
    try:
        return cells.steps(cell).size
    except ValueError:
        return None


def _short_text(cell: Any) -> str:
    text = cells.text(cell)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"the text has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}. "
            "Cut it into shorter ones."
        )
    return text


def _join_series(table: Table, columns: Columns) -> list[Example]:
    """One example for each id of a table with a row a step, in order of time or else of rows."""
    inputs = columns.input or []
    parse = cells.number_parser([cell for name in inputs for cell in table.cells[name]])
    readings = zip(*(cells.parse_column(table, name, parse) for name in inputs), strict=True)
    rows_of = defaultdict(list)
    for row in _rows(table, columns, list(readings)):
        rows_of[row.series].append(row)

    examples = []
    for series, rows in rows_of.items():
        first = rows[0]
        for row in rows:
            if (row.label, row.group) != (first.label, first.group):
                column = columns.target if row.label != first.label else columns.group
                raise InputError(
                    f"{row.place}: {column!r} differs from line {first.place.line}, in the same "
                    f"series {series!r}. Give each series one value, or each sequence its own id."
                )
        rows.sort(key=lambda row: row.time or 0)
        values = np.array([row.input for row in rows])
        is_per_step = isinstance(columns, StepColumns)
        target = np.vstack([row.target for row in rows]) if is_per_step else first.target
        examples.append(Example(first.place, values, target, series, first.group))
    return examples


def _checked_numbers(examples: list[Example], channels: int | None) -> list[Example]:
    channels = channels or next((e.input.shape[1] for e in examples if e.input.size), 1)
    for example in examples:
        steps, width = example.input.shape
        if example.input.size and width != channels:
            raise InputError(
                f"{example.place}: each step has {width} channels, and {channels} are expected. "
                "Give every sequence the same channels, as [steps][channels]."
            )
        if steps > MAX_STEPS:
            raise InputError(
                f"{example.place}: the sequence has {steps:,} steps, over the limit of "
                f"{MAX_STEPS:,}. Cut it into shorter ones, or sample it less often."
            )
        if (np.abs(example.input) > np.finfo(np.float32).max).any():
            raise InputError(
                f"{example.place}: a value is infinite or beyond 3e38. Correct it, or mark it "
                "as missing."
            )
    return [replace(e, input=e.input.reshape(-1, channels)) for e in examples]
