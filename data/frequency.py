"""The distance between a series' steps.

Its arithmetic uses only operators, so that it serves NumPy in a reader and TensorFlow in an export.
"""

import math
import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Self

from recurra.errors import excerpt

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
YEAR = 365.2425 * DAY
MONTH = YEAR / 12
LEEWAY = 0.25  # How far from a whole number of steps two times may lie.

Unit = Literal["number", "second", "business_day", "month", "month_end"]

_DAYS_BEFORE_1970 = 719_468  # From 1 March of year 0, so that a leap day ends its year.
_SECONDS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": 1}
_UNITS: dict[str, tuple[Unit, float]] = {
    "ms|millisecond": ("second", 0.001),
    "s|sec|second": ("second", 1),
    "t|min|minute": ("second", MINUTE),
    "h|hour|hourly": ("second", HOUR),
    "d|day|daily": ("second", DAY),
    "b|business day": ("business_day", 1),
    "w|week|weekly": ("second", WEEK),
    "M|MS|month|monthly": ("month", 1),
    "me|month end": ("month_end", 1),
    "q|qs|quarter|quarterly": ("month", 3),
    "qe": ("month_end", 3),
    "y|ys|year|yearly|annual": ("month", 12),
    "ye": ("month_end", 12),
}
_BY_NAME = {name: unit for names, unit in _UNITS.items() for name in names.split("|")}


class Frequency(NamedTuple):
    """Times are epoch seconds, with an `offset` in seconds east of UTC, or else plain numbers."""

    unit: Unit
    size: float

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):
            if 0 < float(text) < math.inf:
                return cls("number", float(text))
        spelt = text.strip().replace("_", " ")
        if parts := re.fullmatch(r"([\d.]+(?:e-\d+)?)?\s*([A-Za-z ]+)", spelt):
            names = parts[2], parts[2].lower(), parts[2].lower().removesuffix("s")
            unknown: tuple[Unit, float] = "number", 0
            unit, size = next((_BY_NAME[n] for n in names if n in _BY_NAME), unknown)
            size *= float(parts[1] or 1)
            is_whole = size == 1 if unit == "business_day" else size % 1 == 0
            if size > 0 and (unit == "second" or is_whole):
                return cls(unit, size)
        raise ValueError(
            f"{excerpt(text)} is not a frequency. Write one like 15min, hour, day, business_day, "
            "week, month, quarter or year, or a number where the times are numbers"
        )

    def __str__(self) -> str:
        name, size = self.unit.replace("_", " "), self.size
        if self.unit == "number":
            return f"{size:.12g}"
        if self.unit == "second":
            name, each = next(((n, s) for n, s in _SECONDS.items() if size % s == 0), (name, 1))
            size /= each
        return f"{size:.12g} {name}{'s' * (size != 1)}"

    @property
    def has_dates(self) -> bool:
        return self.unit != "number"

    @property
    def span(self) -> float:
        """Of a usual step, in the units of the times."""
        months = {"month": MONTH, "month_end": MONTH, "business_day": DAY}
        return self.size * months.get(self.unit, 1)

    def ticks(self, times: Any, last: Any, offset: Any) -> Any:
        """Numbers whose differences are about the steps between `times`. `offset` is `last`'s."""
        if self.unit != "business_day":
            return times / self.span
        days = (last + offset) // DAY + nearest((times - last) / DAY) + 3  # From a Monday.
        weekend = _at_least(days % 7 - 4, 0)
        return days // 7 * 5 + days % 7 - weekend * 2 / 3  # So a weekend lies between two steps.

    def after(self, last: Any, offset: Any, steps: Any) -> Any:
        """The time so many steps later, at the same offset."""
        if self.unit in ("number", "second"):
            return last + steps * self.size
        day = (last + offset) // DAY
        if self.unit == "business_day":
            ticks = nearest(self.ticks(last, last, offset)) + steps
            return last + (ticks // 5 * 7 + ticks % 5 - 3 - day) * DAY
        month = month_of(day) + steps * self.size
        later = first_day_of(month + 1) - 1
        if self.unit == "month":
            same = first_day_of(month) + day - first_day_of(month_of(day))
            later -= _at_least(later - same, 0)
        return last + (later - day) * DAY


def nearest(numbers: Any) -> Any:
    return (numbers + 0.5) // 1


def month_of(day: Any) -> Any:
    """Counted from March of year 0, for a day counted from 1970."""
    guess = nearest((day + _DAYS_BEFORE_1970) * DAY / MONTH)  # That of the nearest first day.
    return guess + (day - first_day_of(guess)) // 32


def first_day_of(month: Any) -> Any:
    year = month // 12
    leap_days = year // 4 - year // 100 + year // 400
    return 365 * year + leap_days + (153 * (month % 12) + 2) // 5 - _DAYS_BEFORE_1970


def _at_least(numbers: Any, least: float) -> Any:
    return (numbers + least + abs(numbers - least)) / 2
