"""Times as people write them, in epoch seconds. One that names no zone is UTC."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from dateutil import parser

from recurra.data import cells
from recurra.data.columns import DateOrder
from recurra.errors import excerpt

_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?![\d:])")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?:\s*([AaPp])\.?[Mm]\.?)?")
_STOPWATCH = re.compile(r"(\d+):([0-5]\d[.,]\d+)")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?(\.0)?")
_QUARTER = re.compile(r"(\d{4})[ -]?Q([1-4])|Q([1-4])[ -]?(\d{4})", re.IGNORECASE)
_MONTH = re.compile(r"(\d{4})M\d\d|[A-Za-z]{3}-\d\d")  # As statistics offices and Excel write it.
_NO_YEAR = datetime(1, 1, 1)


def order_of(column: Sequence[Any]) -> DateOrder | None:
    """What dates such as 31/01/2024 or 20240131 prove, if they agree."""
    if all(_COMPACT.fullmatch(str(cell).strip()) for cell in column):
        return "year_first"
    dates = [date for cell in set(filter(_is_text, column)) if (date := _YEAR_LAST.search(cell))]
    day_first, month_first = (any(int(date[n]) > 12 for date in dates) for n in (1, 3))
    if day_first == month_first or (day_first and _may_be_year_first(dates)):
        return None
    return "day_first" if day_first else "month_first"


def _may_be_year_first(dates: list[re.Match[str]]) -> bool:
    """24-01-30 and 24-01-31 lie closer together that way, and 30-01-24 and 31-01-24 do not."""
    spelt = {f"{date[1]} {date[3]} {date[4]}" for date in dates}

    def span(form: str) -> timedelta:
        try:
            days = [datetime.strptime(each, form) for each in spelt]
        except ValueError:
            return timedelta.max
        return max(days) - min(days)

    return span("%y %m %d") < span("%d %m %y")


def mixes_clocks(column: Sequence[Any]) -> bool:
    """Whether it has both 00:01.5 and 00:02, which would be read in different units."""
    short = {cell.strip() for cell in filter(_is_text, column) if cell.count(":") == 1}
    return any(map(_STOPWATCH.fullmatch, short)) and any(map(_CLOCK.fullmatch, short))


def seconds(cell: Any, order: DateOrder | None = None, decimal: str | None = None) -> float:
    """A number stays as it is."""
    return _seconds(cells.name(cell), order, decimal)


@lru_cache(1 << 16)  # Each series repeats the others' times.
def _seconds(spelt: str, order: DateOrder | None, decimal: str | None) -> float:
    found = moment(spelt, order, decimal)
    if not isinstance(found, datetime):
        return found
    return found.replace(tzinfo=found.tzinfo or UTC).timestamp()


def moment(spelt: str, order: DateOrder | None, decimal: str | None = None) -> datetime | float:
    """A date, with its zone if it names one, or else a number. A time of day is its seconds."""
    if quarter := _QUARTER.fullmatch(spelt):
        year, number = quarter[1] or quarter[4], quarter[2] or quarter[3]
        return datetime(int(year), 3 * int(number) - 2, 1)
    if month := _MONTH.fullmatch(spelt):
        return datetime.strptime(spelt, "%YM%m" if month[1] else "%b-%y")
    if order == "year_first" and _COMPACT.fullmatch(spelt):
        digits = spelt.removesuffix(".0")
        spelt = f"{digits[:8]}T{digits[8:] or '00'}"
    try:
        if math.isfinite(number := cells.number(spelt, decimal)):
            return number
    except ValueError:
        pass
    if watch := _STOPWATCH.fullmatch(spelt):
        return 60 * int(watch[1]) + float(watch[2].replace(",", "."))
    if clock := _CLOCK.fullmatch(spelt):
        hour = int(clock[1]) % 12 + 12 * (clock[4] in "Pp") if clock[4] else int(clock[1])
        return 3600 * hour + 60 * int(clock[2]) + float((clock[3] or "0").replace(",", "."))
    try:
        return datetime.fromisoformat(spelt.replace("/", "-"))
    except ValueError:
        return _in_another_spelling(spelt, order)


def _in_another_spelling(spelt: str, order: DateOrder | None) -> datetime:
    text = spelt
    if date := _YEAR_LAST.search(spelt):
        first, second, year = int(date[1]), int(date[3]), date[4]
        if order is None and first != second:
            raise ValueError(
                f"{excerpt(spelt)} does not show the order of its day, month and year. Set "
                "data.dates to day_first, month_first or year_first."
            )
        day, month = (first, second) if order == "day_first" else (second, first)
        if order == "year_first":
            year, month, day = f"{first:02}", second, int(year)
        year = year if len(year) == 4 else f"{datetime.strptime(year, '%y').year}"
        # Year first, since the parser would quietly swap a month of 13 with its day.
        text = spelt.replace(date[0], f"{year}-{month:02}-{day:02}") if month <= 12 else ""
    try:
        found = parser.parse(text[:100], default=_NO_YEAR, tzinfos=_zone)
    except (ValueError, OverflowError):
        found = _NO_YEAR
    if found.year == _NO_YEAR.year:
        hint = f" with data.dates as {order}" if date else ""
        raise ValueError(
            f"{excerpt(spelt)} is not a time{hint}. Write a number or a date like 2024-01-31 "
            "13:45, with any zone as +01:00."
        )
    return found


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(name)  # CST and IST each stand for several.
    return offset


def _is_text(cell: Any) -> bool:
    return isinstance(cell, str)
