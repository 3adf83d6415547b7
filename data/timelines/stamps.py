"""From the cells of one or more time columns to seconds and offsets from UTC."""

import calendar
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from recurra.data import cells, times
from recurra.data.columns import DateOrder, SeriesColumns, plain_name
from recurra.data.table import Place
from recurra.errors import InputError, excerpt

PARTS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")

_USUAL_PARTS = ("year", "month", "day", "hour", "minute", "second")
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_YEAR_AND_PERIOD = re.compile(r"((?:19|20)\d\d)(0[1-9]|[1-4]\d|5[0-3])")
_EPOCH_SECONDS = 3e8, 4e9  # From 1979 to 2096.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Stamps(NamedTuple):
    seconds: np.ndarray
    offsets: np.ndarray  # NaN where no zone is known, and the seconds then take the time as UTC.
    repeat_offsets: np.ndarray  # For a second reading of a time that a clock change repeats.
    has_dates: bool
    order: DateOrder | None


def read_stamps(
    spelt: Sequence[tuple[Any, ...]],
    columns: SeriesColumns,
    place_of: Callable[[int], Place],
) -> Stamps:
    """`spelt` has each distinct time of a file, as a cell for each of its columns."""
    firsts = [each[0] for each in spelt]
    order = columns.dates or times.order_of(firsts)
    form = _form_of_digits(firsts, columns.frequency)
    if plain_name((columns.time or [""])[0]) != "year":
        spelt = _with_clocks(spelt)
    found: list[datetime | float] = []
    try:
        for each in spelt:
            if len(each) > 1:
                found.append(_joined(each, columns.time or [], order))
            elif form:
                found.append(datetime.strptime(f"{cells.name(each[0])} 1", form))
            else:
                found.append(times.moment(cells.name(each[0]), order, columns.decimal))
            if _kind(found[-1]) != _kind(found[0]):
                raise ValueError(
                    f"{excerpt(each[0])} is {_kind(found[-1])}, but {excerpt(firsts[0])} is "
                    f"{_kind(found[0])}. Write all times alike."
                )
    except (ValueError, OverflowError) as error:
        is_read = len(found) > 0 and _kind(found[-1]) != _kind(found[0])
        column = f", column {columns.time[0]!r}" if columns.time else ""
        raise InputError(f"{place_of(len(found) - is_read)}{column}: {error}") from None
    moments = _as_moments(found)
    if not moments:
        nothing = np.full(len(found), np.nan)
        return Stamps(np.array(found), nothing, nothing, False, order)
    zone = ZoneInfo(columns.timezone) if columns.timezone else None
    seconds, offsets, repeat_offsets = np.array([_placed(each, zone) for each in moments]).T
    return Stamps(seconds, offsets, repeat_offsets, True, order)


def shown(seconds: float, offset: float, has_dates: bool) -> str:
    """For a message, on the clock that the data used."""
    if not has_dates:
        return f"{seconds:.15g}"
    local = _EPOCH + timedelta(seconds=seconds + np.nan_to_num(offset))
    return local.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")


def _form_of_digits(column: Sequence[Any], frequency: str | None) -> str | None:
    """Of 202401 as a month or an ISO week, with the day after it."""
    found = [_YEAR_AND_PERIOD.fullmatch(str(cell).strip().removesuffix(".0")) for cell in column]
    if not all(found):
        return None
    is_weekly = "week" in (frequency or "") or any(each and int(each[2]) > 12 for each in found)
    return "%G%V %u" if is_weekly else "%Y%m %d"


def _with_clocks(spelt: Sequence[tuple[Any, ...]]) -> Sequence[tuple[Any, ...]]:
    """Beside a date, 930 and 2300 are times of day."""
    is_digits = all(len(each) == 2 and re.fullmatch(r"\d{1,4}", str(each[1])) for each in spelt)
    if not is_digits or not 100 <= max(int(each[1]) for each in spelt) <= 2400:
        return spelt
    return [(date, f"{int(clock) // 100}:{int(clock) % 100:02}") for date, clock in spelt]


def _kind(moment: datetime | float) -> str:
    if not isinstance(moment, datetime):
        return "a number"
    return "a date with a zone" if moment.tzinfo else "a date without a zone"


def _as_moments(found: list[Any]) -> list[datetime]:
    """None at all for numbers, unless those count seconds or their thousandths since 1970."""
    if isinstance(found[0], datetime):
        return found
    for unit in (1, 1e3, 1e6, 1e9):
        if _EPOCH_SECONDS[0] <= min(found) / unit <= max(found) / unit <= _EPOCH_SECONDS[1]:
            return [_EPOCH + timedelta(seconds=each / unit) for each in found]
    return []


def _placed(moment: datetime, zone: ZoneInfo | None) -> tuple[float, float, float]:
    if moment.tzinfo:
        first = again = moment.astimezone(zone) if zone else moment
    elif zone:
        first, again = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    else:
        return moment.replace(tzinfo=UTC).timestamp(), np.nan, np.nan
    offsets = ((each.utcoffset() or timedelta()).total_seconds() for each in (first, again))
    return first.timestamp(), next(offsets), next(offsets)


def _joined(parts: tuple[Any, ...], names: Sequence[str], order: DateOrder | None) -> datetime:
    """Columns go by their names, or else in the order year, month, day, hour, minute, second."""
    plain = [plain_name(name).removesuffix("s") for name in names]
    is_named = set(plain) <= set(PARTS) and "year" in plain
    if not is_named and isinstance(date := times.moment(cells.name(parts[0]), order), datetime):
        return _on_the_day(date, parts[1:], plain[1:])
    given = dict(zip(plain if is_named else _USUAL_PARTS, parts, strict=False))
    whole = {"month": 1, "day": 1} | {key: _whole(key, cell) for key, cell in given.items()}
    if "week" in given and not {"month", "day"} <= given.keys():
        day = datetime.fromisocalendar(whole["year"], whole["week"], whole["day"])
    else:
        month = whole["month"] if "month" in given else 3 * whole.get("quarter", 1) - 2
        day = datetime(whole["year"], month, whole["day"])
    return day + timedelta(**{f"{key}s": whole.get(key, 0) for key in PARTS[-3:]})


def _on_the_day(date: datetime, parts: tuple[Any, ...], names: Sequence[str]) -> datetime:
    clock = cells.name(parts[0])
    if ":" in clock and len(parts) == 1:
        if re.search(r"[Z+-]", clock):
            return datetime.fromisoformat(f"{date.date()}T{clock}")
        return date + timedelta(seconds=times.seconds(clock))
    # A spreadsheet's times of day are read as seconds.
    units = ["second"] if list(names) == ["time"] and isinstance(parts[0], float) else PARTS[-3:]
    pairs = zip(units, parts, strict=False)
    return date + timedelta(**{f"{unit}s": _whole(unit, cell) for unit, cell in pairs})


def _whole(part: str, cell: Any) -> int:
    spelt = cells.name(cell).lower()
    if part == "month" and spelt[:3] in _MONTHS:
        return _MONTHS[spelt[:3]]
    if not (digits := re.fullmatch(r"[qw]?(\d{1,9})(\.0*)?", spelt)):
        raise ValueError(f"{excerpt(cell)} is no {part}. Write a whole number.")
    return int(digits[1])
