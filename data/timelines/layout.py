"""Which columns of a table of series are which, where the job leaves that open."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from recurra.data import times
from recurra.data.cells import is_missing
from recurra.data.columns import SeriesColumns, plain_name
from recurra.data.kinds import content_of, has_codes
from recurra.data.readers import reader_for
from recurra.data.sources import ROWS_IN_TABLE, first_table
from recurra.data.survey import Column, Survey, survey
from recurra.data.timelines.stamps import PARTS
from recurra.errors import InputError, excerpt

_YEAR_OR_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])?")
_OF_THE_FILE = {"format", "encoding", "header", "sheet", "decimal", "dates"}


def look_at(file: Path, columns: SeriesColumns) -> Survey:
    options = SeriesColumns(**columns.model_dump(include=_OF_THE_FILE))
    is_by_row = columns.layout == "wide" and not columns.time
    top_rows = getattr(reader_for(file, options), "top_rows", None)
    keys = {}
    if is_by_row and top_rows and options.header is None:
        first, *_ = top_rows(file, options) or [[]]
        # Years and months can pass for readings.
        keys = {"header": True} if are_times([n for n in first[1:] if n[:1].isdigit()]) else {}
    found = survey(file, options.model_copy(update=keys), is_ragged=is_by_row)
    found.keys |= keys
    return found


def are_times(names: Sequence[str]) -> bool:
    """Whether these names of columns are dates, or years or months that follow each other."""
    if len(names) > 2 and all(map(_YEAR_OR_MONTH.fullmatch, names)):
        return len({np.sign(step) for step in np.diff(list(map(int, names)))}) == 1
    return bool(names) and all(map(_is_a_date, names))


def steps_among(candidates: list[Column]) -> list[str]:
    """The numbers of a row a series, without any that is named unlike most, as a total is."""
    names = [c.name for c in candidates if c.content != "words" or all(map(is_missing, c.cells))]
    forms = ["date" if _is_a_date(name) else re.sub(r"\d+", "0", name) for name in names]
    usual = statistics.mode(forms or [""])
    alike = [name for name, form in zip(names, forms, strict=True) if form == usual]
    return alike if 2 * len(alike) > len(names) else names


def unused(found: Survey, columns: SeriesColumns) -> list[Column]:
    taken = set(map(plain_name, [*columns.names(), *(columns.ignore or [])]))
    return [
        column
        for position, column in enumerate(found.columns, start=1)
        if plain_name(column.name) not in taken and str(position) not in taken
    ]


def time_columns(candidates: list[Column]) -> list[str]:
    """Those that plainly say when each row is."""
    by_name = {plain_name(column.name): column.name for column in candidates}
    dated = [c.name for c in candidates if c.is_time and (c.content != "number" or _is_plain(c))]
    if "date" in by_name and (clock := by_name.get("time") or by_name.get("hour")):
        is_whole = ":" in str(next(c for c in candidates if c.name == by_name["date"]).cells[0])
        return [by_name["date"]] if is_whole else [by_name["date"], clock]
    if not dated and "year" in by_name:
        return [by_name[part] for part in PARTS if part in by_name]
    return dated


def settle_layout(file: Path, columns: SeriesColumns, notes: list[str]) -> SeriesColumns:
    """Rows that were read in the order of the file, whatever their dates or ids, would mislead."""
    found = look_at(file, columns)
    columns = columns.model_copy(update=found.keys)
    if columns.layout == "wide":
        first = [found.columns[0].name] if found.columns[0].is_time else None
        columns = columns.model_copy(update={"time": columns.time or first})
    else:
        columns = _with_keys_of_rows(found, columns, file.name, notes)
    if columns.categories is None and (others := columns.covariates() + (columns.static or [])):
        table = first_table(file, columns, ROWS_IN_TABLE).cells
        categories = [n for n in others if content_of(table[n]) == "words" or has_codes(table[n])]
        columns = columns.model_copy(update={"categories": categories})
    return columns


def _with_keys_of_rows(
    found: Survey, columns: SeriesColumns, file: str, notes: list[str]
) -> SeriesColumns:
    def adopt(key: str, value: list[str]) -> SeriesColumns:
        notes.append(
            f"{file}: data.{key} is taken to be {', '.join(map(repr, value))}. Say so in the job, "
            "or list that in data.ignore."
        )
        return columns.model_copy(update={key: value})

    if not columns.time and (dated := time_columns(unused(found, columns))):
        if len(dated) > 1 and plain_name(dated[0]) not in ("year", "date"):
            raise InputError(
                f"{file} has times in {', '.join(map(excerpt, dated))}. Set data.time to the one "
                "that orders its rows."
            )
        columns = adopt("time", dated)
    ids = [c for c in unused(found, columns) if c.is_id and 1 < 2 * c.distinct - 1 < len(c.cells)]
    if not columns.series and ids:
        columns = adopt("series", [column.name for column in ids])
    if not columns.time and (
        others := [c.name for c in unused(found, columns) if c.content == "words"]
    ):
        notes.append(
            f"{file} has no times that can be read, so its rows are taken in their order. If "
            f"{excerpt(others[0])} says when each is, or of which series, set data.time or "
            "data.series."
        )
    if columns.target:
        return columns
    numbers = [c.name for c in unused(found, columns) if c.content == "number" and not c.is_id]
    if columns.input:  # A series is often thought of as its own input.
        return columns.model_copy(update={"target": columns.input, "input": None})
    if len(numbers) != 1:
        raise InputError(
            f"Set data.target to what is to be forecast: {file} has numbers in "
            f"{', '.join(map(excerpt, numbers[:10])) or 'no column'}. If each of its rows or "
            "columns is a whole series, set data.layout: wide."
        )
    return columns.model_copy(update={"target": numbers})


def as_wide(file: Path, columns: SeriesColumns) -> tuple[SeriesColumns, list[str]]:
    """With the file's own columns of readings as the target, and the names of those."""
    found = look_at(file, columns)
    columns = columns.model_copy(update=found.keys)
    rest = unused(found, columns)
    if columns.time:
        steps = columns.target or [c.name for c in rest if c.content != "words"]
        return _with_target(columns, file, steps), steps
    steps = steps_among(rest)
    if (
        not columns.series
        and rest[:1] == found.columns[:1]
        and (rest[0].name not in steps or _counts(rest[0]))
    ):
        columns = columns.model_copy(update={"series": [rest[0].name]})
        steps = [name for name in steps if name != rest[0].name]
    if columns.target:
        first, _, last = columns.target[0].partition("..")
        names = [column.name for column in rest]
        stop = names.index(last) + 1 if last in names else None
        return columns, names[names.index(first) : stop] if first in names else []
    # An open range leaves out the other columns, and lets the rows of a bare file be ragged.
    ignored = [
        *(columns.ignore or []),
        *(column.name for column in rest if column.name not in steps),
    ]
    columns = columns.model_copy(update={"ignore": ignored})
    return _with_target(columns, file, [f"{name}.." for name in steps[:1]]), steps


def _with_target(columns: SeriesColumns, file: Path, target: list[str]) -> SeriesColumns:
    if not target:
        raise InputError(f"{file.name} has no columns of numbers. Check data.layout.")
    return columns.model_copy(update={"target": target})


def _is_a_date(name: str) -> bool:
    try:
        return not isinstance(
            times.moment(name.strip(), "year_first" if name.isdigit() else None), float
        )
    except ValueError as error:
        return "data.dates" in str(error)  # A date, once the order of its parts is known.


def _is_plain(column: Column) -> bool:
    return plain_name(column.name) in ("t", "ds", "time", "timestamp", "date", "datetime", "step")


def _counts(column: Column) -> bool:
    """As ids do."""
    values = column.values or []
    is_rising = all(map(str.isdecimal, values)) and values == sorted(set(values), key=int)
    return column.is_id or (is_rising and len(values) > 3)
