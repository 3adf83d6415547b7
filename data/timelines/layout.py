"""Which columns of a table of series are which, where the job leaves that open."""

from pathlib import Path

from recurra.data.cells import is_missing
from recurra.data.columns import Columns, SeriesColumns, plain_name
from recurra.data.kinds import content_of, has_codes
from recurra.data.sources import ROWS_IN_TABLE, first_table
from recurra.data.survey import Column, Survey, survey
from recurra.data.timelines.stamps import PARTS
from recurra.errors import InputError, excerpt

_OF_THE_FILE = {"format", "encoding", "header", "sheet", "decimal", "dates"}


def look_at(file: Path, columns: SeriesColumns) -> Survey:
    options = Columns(**columns.model_dump(include=_OF_THE_FILE))
    return survey(file, options, is_ragged=columns.layout == "wide" and not columns.time)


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
    def adopt(key: str, value: str | list[str]) -> SeriesColumns:
        notes.append(
            f"{file}: data.{key} is taken to be {value!r}. Say so in the job, or list that in "
            "data.ignore."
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
        columns = adopt("series", max(ids, key=lambda column: column.distinct).name)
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
    if not columns.time and not columns.series and _can_be_id(found.columns[0]):
        columns = columns.model_copy(update={"series": found.columns[0].name})
    if columns.time and columns.target:
        return columns, columns.target
    rest = unused(found, columns)
    steps = [c.name for c in rest if c.content != "words" or all(map(is_missing, c.cells))]
    if columns.target:
        first, _, last = columns.target[0].partition("..")
        names = [column.name for column in rest]
        stop = names.index(last) + 1 if last in names else None
        return columns, names[names.index(first) : stop] if first in names else []
    if not steps:
        raise InputError(f"{file.name} has no columns of numbers. Check data.layout.")
    if columns.time:
        return columns.model_copy(update={"target": steps}), steps
    # An open range leaves out the other columns, and lets the rows of a bare file be ragged.
    words = [column.name for column in rest if column.name not in steps]
    keys = {"target": [f"{steps[0]}.."], "ignore": [*(columns.ignore or []), *words]}
    return columns.model_copy(update=keys), steps


def _is_plain(column: Column) -> bool:
    return plain_name(column.name) in ("t", "time", "timestamp", "date", "datetime", "step")


def _can_be_id(column: Column) -> bool:
    values = column.values or []
    is_counted = all(map(str.isdecimal, values)) and values == sorted(set(values), key=int)
    return column.content == "words" or column.is_id or (is_counted and len(values) > 3)
