"""A file of any layout as arrays, with an entry for each step of each series."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from recurra.data import cells
from recurra.data.columns import WHOLE_FILE, SeriesColumns
from recurra.data.sources import read_tables
from recurra.data.table import Place, Table
from recurra.data.timelines.layout import are_times, as_wide
from recurra.data.timelines.stamps import Stamps, read_stamps
from recurra.errors import InputError

Arrays = dict[str, np.ndarray]


@dataclass
class Rows:
    """`arrays` has `series`, `line`, `targets`, the other columns by number, and any `time` and
    `offset`."""

    file: Place
    arrays: Arrays
    stamps: Stamps | None


@dataclass
class Numbering:
    """Numbers things as they first appear."""

    numbers: dict[Any, int] = field(default_factory=dict)

    def __call__(self, items: Sequence[Any]) -> np.ndarray:
        known = self.numbers
        return np.array([known.setdefault(item, len(known)) for item in items], np.int32)


def read_rows(file: Path, columns: SeriesColumns, series: Numbering) -> Rows:
    names: list[str] = []
    if columns.layout == "wide":
        columns, names = as_wide(file, columns)
    spellings, parts = Numbering(), []
    header = [(name,) for name in names] if not columns.time and are_times(names) else []
    for table, _ in read_tables(file, columns):
        first = table.places[0]
        columns = _with_decimal(table, columns)
        of_rows = _of_rows(table, columns, series, spellings)
        if columns.layout == "long":
            parts.append(of_rows | {"targets": _numbers(table, columns.target_names(), columns)})
        elif columns.time:
            parts += _by_column(table, columns, of_rows, series)
        else:
            parts.append(_by_row(table, columns, of_rows, bool(header)))
    arrays = {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}
    if columns.layout == "wide" and not columns.time:
        _check_one_row_each(arrays, first, list(series.numbers))
    if not (spelt := header or list(spellings.numbers)):
        arrays.pop("time", None)
        return Rows(first, arrays, None)

    def place_of(number: int) -> Place:
        line = 1 if header else int(arrays["line"][np.argmax(arrays["time"] == number)])
        return first._replace(line=line)

    stamps = read_stamps(spelt, columns, place_of)
    return Rows(first, arrays | _times(arrays, stamps), stamps)


def _with_decimal(table: Table, columns: SeriesColumns) -> SeriesColumns:
    if columns.decimal:
        return columns
    numeric = [
        *columns.target_names(),
        *filter(lambda n: not columns.is_category(n), _others(columns)),
    ]
    mark = cells.decimal_mark([cell for name in numeric for cell in table.cells[name]])
    return columns.model_copy(update={"decimal": mark}) if mark else columns


def _others(columns: SeriesColumns) -> list[str]:
    return [*columns.covariates(), *(columns.static or [])]


def _of_rows(
    table: Table, columns: SeriesColumns, series: Numbering, spellings: Numbering
) -> Arrays:
    """All but the targets. A time is as yet the number of its spelling."""
    ids: list[Any] = [None] * len(table.places)
    if columns.series:
        table.cells[WHOLE_FILE] = [place.file for place in table.places]
        keys = (cells.parse_column(table, name, cells.identifier) for name in columns.series)
        ids = list(map("/".join, zip(*keys, strict=True)))
    elif columns.layout == "wide" and not columns.time:
        ids = [f"line {place.line}" for place in table.places]
    arrays = {"line": np.array([place.line for place in table.places], np.uint32)}
    if columns.layout == "long" or not columns.time:
        arrays["series"] = series(ids)
    if columns.time:
        stamps = (cells.parse_column(table, name, _hashable) for name in columns.time)
        arrays["time"] = spellings(list(zip(*stamps, strict=True)))
    for number, name in enumerate(_others(columns)):
        if columns.is_category(name):
            found = cells.parse_column(table, name, _category)
            arrays[str(number)] = np.array(found, object)
        else:
            arrays[str(number)] = _numbers(table, [name], columns)[:, 0]
    return arrays


def _hashable(cell: Any) -> Any:
    return cell if type(cell) in (str, float) else cells.name(cell)


def _category(cell: Any) -> str:
    return sys.intern(cells.category(cell))


def _numbers(table: Table, names: Sequence[str], columns: SeriesColumns) -> np.ndarray:
    values = cells.parse_numbers(table, names, columns.decimal)
    cells.check_size(values, table.places.__getitem__)
    return values


def _by_column(
    table: Table, columns: SeriesColumns, of_rows: Arrays, series: Numbering
) -> Iterator[Arrays]:
    for name in columns.target_names():
        ids = np.repeat(series([name]), len(table.places))
        yield _without_blanks(
            of_rows | {"series": ids, "targets": _numbers(table, [name], columns)}, columns
        )


def _by_row(table: Table, columns: SeriesColumns, of_rows: Arrays, dated: bool) -> Arrays:
    """`dated` says whether the header has the times."""
    parse = partial(cells.steps, decimal=columns.decimal)
    steps = cells.parse_channels(table, columns.target_names(), parse, [None] * len(table.places))
    counts = list(map(len, steps))
    arrays = {key: np.repeat(column, counts) for key, column in of_rows.items()}
    arrays["time"] = np.concatenate([np.arange(count, dtype=np.int32) for count in counts])
    if len({each.shape[1] for each in steps if each.size}) > 1:
        raise InputError(f"{table.places[0].file}: give every series equally many channels.")
    arrays["targets"] = np.concatenate([each for each in steps if each.size] or [np.zeros((0, 1))])
    first = table.places[0]
    cells.check_size(arrays["targets"], lambda row: first._replace(line=int(arrays["line"][row])))
    if columns.absent == "zero" and not dated:
        np.nan_to_num(arrays["targets"], copy=False)
    return _without_blanks(arrays, columns) if dated else arrays


def _without_blanks(arrays: Arrays, columns: SeriesColumns) -> Arrays:
    """A wide table's blank is a long one's absent row, unless that row holds covariates."""
    if columns.covariates():
        return arrays
    is_filled = ~np.isnan(arrays["targets"]).all(axis=1)
    return {key: column[is_filled] for key, column in arrays.items()}


def _check_one_row_each(arrays: Arrays, file: Place, names: Sequence[Any]) -> None:
    series, lines = arrays["series"], arrays["line"]
    starts = np.flatnonzero(np.diff(lines, prepend=0))
    seen: dict[int, int] = {}
    for number, line in zip(series[starts].tolist(), lines[starts].tolist(), strict=True):
        if seen.setdefault(number, line) != line:
            raise InputError(
                f"{file._replace(line=line)}: the series {names[number]!r} is also on line "
                f"{seen[number]}. Give each one row, or set data.series to the column of ids."
            )


def _times(arrays: Arrays, stamps: Stamps) -> Arrays:
    """Where clocks go back, a series' second row with the same time is the later one."""
    spelling = arrays["time"]
    seconds, offsets = stamps.seconds[spelling], stamps.offsets[spelling].astype(np.float32)
    rows = np.flatnonzero((stamps.repeat_offsets < stamps.offsets)[spelling])
    rows = rows[::-1] if len(rows) and seconds[0] > seconds[-1] else rows
    seen = set()
    for row in rows.tolist():
        if (key := (arrays["series"][row], spelling[row])) in seen:
            later = stamps.repeat_offsets[spelling[row]]
            seconds[row], offsets[row] = seconds[row] + offsets[row] - later, later
        seen.add(key)
    return {"time": seconds, "offset": offsets}
