"""What a table's columns hold, and how it spells numbers and dates, where the job does not say."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from recurra.data import cells, times
from recurra.data.columns import Columns, Kind
from recurra.data.table import Table
from recurra.errors import InputError
from recurra.media import SUFFIXES as MEDIA

Content = Literal["empty", "words", "number", "readings", "whole numbers"]

_DECIMAL_COMMAS = re.compile(r"-?\d+,\d+([\s;]+-?\d+(,\d+)?)*")
_LIST = re.compile(r"\[(?=.*\d)(?:[][\d\s.,;eE+-]|nan)*+(?<=\])", re.DOTALL)
_CODE = re.compile(r"0\d+")
_SAMPLE = 200


def content_of(column: Sequence[Any]) -> Content:
    """Goes by the majority, so that one bad cell is reported and does not turn numbers to text."""
    filled = [cell for cell in column if not cells.is_blank(cell)]
    # A missing reading is a word too, so it counts for neither.
    telling = [cell for cell in filled if not cells.is_missing(cell)] or filled
    if not (sample := telling[:: max(1, len(telling) // _SAMPLE)]):
        return "empty"
    numeric = [(cell, size) for cell in sample if (size := _readings_in(cell)) is not None]
    if len(numeric) <= len(sample) / 2:
        return "words"
    if all(size == 1 for _, size in numeric):
        # 100 200 300 could be one number, in groups of thousands.
        spelt = [str(cell).strip().lstrip("-") for cell, _ in numeric]
        is_spaced = " " in "".join(spelt) and "".join(spelt).replace(" ", "").isdigit()
        return "whole numbers" if is_spaced else "number"
    is_whole = all(isinstance(cell, str) and "".join(cell.split()).isdigit() for cell, _ in numeric)
    return "whole numbers" if is_whole else "readings"


def settle_kinds(table: Table, columns: Columns) -> Columns:
    """With a `kind`, and with any input that holds one value beside a sequence made static."""
    inputs, static, kind = columns.input or [], columns.static or [], columns.kind
    looked_at = static if kind in MEDIA else [*inputs, *static]
    contents = {name: content_of(table.cells[name]) for name in looked_at}
    if columns.series:
        kind, single = "numbers", [name for name in inputs if contents[name] == "words"]
    elif kind == "text" or kind in MEDIA:
        single = []
    else:
        kind = kind or _kind({name: contents[name] for name in inputs})
        beside = ("number",) if kind == "text" else ("number", "words")
        single = [name for name in inputs if contents[name] in beside]
    if len(single) < len(inputs) and columns.categories is None:
        inputs, static = [name for name in inputs if name not in single], static + single
    categories = columns.categories
    if categories is None:
        categories = [n for n in static if contents[n] == "words" or has_codes(table.cells[n])]
    settled = {"kind": kind, "input": inputs, "static": static or None}
    return columns.model_copy(update=settled | {"categories": categories})


def settle_spelling(table: Table, columns: Columns) -> Columns:
    """With the decimal mark and the order of dates, once some cell has proved them."""
    proven: dict[str, Any] = {}
    if columns.decimal is None:
        numeric = [name for name in columns.static or [] if not columns.is_category(name)]
        numeric += [columns.time] if columns.time else []
        numeric += columns.target_names() if columns.target_form == "amounts" else []
        found = [cell for name in numeric for cell in table.cells[name]]
        if columns.kind == "numbers":
            # Where a cell is a whole sequence, 1,5 is two readings.
            sequences = [*(columns.input or []), *columns.numeric_targets()]
            given = (cell for name in sequences for cell in table.cells[name])
            found += given if columns.series else (c for c in given if isinstance(c, list))
        proven["decimal"] = cells.decimal_mark(found)
    if columns.dates is None and columns.time:
        proven["dates"] = times.order_of(table.cells[columns.time])
        if not proven["dates"] and times.mixes_clocks(table.cells[columns.time]):
            raise InputError(
                f"{table.places[0].file}: {columns.time!r} has times like 00:01.5, in minutes and "
                "seconds, and like 00:02, in hours and minutes. Write them all like 00:00:02."
            )
    return columns.model_copy(update=proven)


def _kind(contents: dict[str, Content]) -> Kind:
    for name, content in contents.items():
        if content == "empty":
            raise InputError(f"Column {name!r} is empty in the first records. Check data.input.")
        if content == "whole numbers":
            raise InputError(
                f"Column {name!r} holds whole numbers, which could be readings or token ids. Set "
                "data.kind to numbers or to text. If each cell is one number, as in 1 200, list "
                "it in data.static."
            )
    if set(contents.values()) == {"number"}:
        raise InputError(
            f"Column {next(iter(contents))!r} holds one number a row, not a sequence. If each row "
            "is a step, set data.series to the column that says which sequence it belongs to. If "
            "each column is a step, write data.input as FIRST..LAST. If these are strings of "
            "digits, set data.kind: text."
        )
    return "numbers" if "readings" in contents.values() else "text"


def has_codes(column: Sequence[Any]) -> bool:
    """As postal codes do, with a zero in front."""
    return any(isinstance(cell, str) and _CODE.fullmatch(cell.strip()) for cell in column)


def _readings_in(cell: Any) -> int | None:
    """How many the cell holds, or None if it is not made of numbers."""
    # Counted apart, so that decimal commas get the error for numbers and do not pass as text.
    if isinstance(cell, str) and _DECIMAL_COMMAS.fullmatch(cell.strip()):
        return len(cell.replace(";", " ").split())
    for decimal in ".,":
        for parse in (cells.number, cells.steps):
            try:
                return getattr(parse(cell, decimal), "size", 1)
            except ValueError:
                continue
    # A damaged list gets the error for numbers too.
    return 2 if isinstance(cell, str) and _LIST.fullmatch(cells.bracketed(cell.strip())) else None
