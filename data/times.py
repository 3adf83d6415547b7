"""Times as people write them, in epoch seconds. One that names no zone is UTC."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from dateutil import parser

from recurra.data import cells
from recurra.data.columns import DateOrder
from recurra.errors import excerpt

_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?![\d:])")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
_NO_YEAR = datetime(1, 1, 1)


def order_of(column: Iterable[Any]) -> DateOrder | None:
    """What dates such as 31/01/2024 prove, if they agree."""
    dates = (_YEAR_LAST.search(cell) for cell in set(filter(_is_text, column)))
    parts = [(int(date[1]), int(date[3])) for date in dates if date]
    day_first, month_first = (any(pair[n] > 12 for pair in parts) for n in (0, 1))
    return None if day_first == month_first else "day_first" if day_first else "month_first"


def seconds(cell: Any, order: DateOrder | None = None, decimal: str | None = None) -> float:
    """A number stays as it is."""
    return _seconds(cells.name(cell), order, decimal)


@lru_cache(1 << 16)  # Each series repeats the others' times.
def _seconds(spelt: str, order: DateOrder | None, decimal: str | None) -> float:
    try:
        if math.isfinite(number := cells.number(spelt, decimal)):
            return number
    except ValueError:
        pass
    if clock := _CLOCK.fullmatch(spelt):
        return (
            3600 * int(clock[1]) + 60 * int(clock[2]) + float((clock[3] or "0").replace(",", "."))
        )
    try:
        moment = datetime.fromisoformat(spelt.replace("/", "-"))
    except ValueError:
        moment = _in_another_spelling(spelt, order)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _in_another_spelling(spelt: str, order: DateOrder | None) -> datetime:
    text = spelt
    if date := _YEAR_LAST.search(spelt):
        first, second, year = int(date[1]), int(date[3]), date[4]
        if order is None and first != second:
            raise ValueError(
                f"{excerpt(spelt)} could have its day or its month first. Set data.dates to "
                "day_first or month_first."
            )
        day, month = (first, second) if order == "day_first" else (second, first)
        year = year if len(year) == 4 else f"{datetime.strptime(year, '%y').year}"
        # Year first, since the parser would quietly swap a month of 13 with its day.
        text = spelt.replace(date[0], f"{year}-{month:02}-{day:02}") if month <= 12 else ""
    try:
        moment = parser.parse(text[:100], default=_NO_YEAR, tzinfos=_zone)
    except (ValueError, OverflowError):
        moment = _NO_YEAR
    if moment.year == _NO_YEAR.year:
        hint = f" with data.dates as {order}" if date else ""
        raise ValueError(
            f"{excerpt(spelt)} is not a time{hint}. Write a number or a date like 2024-01-31 "
            "13:45, with any zone as +01:00."
        )
    return moment


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(name)  # CST and IST each stand for several.
    return offset


def _is_text(cell: Any) -> bool:
    return isinstance(cell, str)
