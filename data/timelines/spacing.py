"""The frequency that a table's times have."""

import numpy as np

from recurra.data.frequency import (
    DAY,
    HOUR,
    LEEWAY,
    MINUTE,
    MONTH,
    WEEK,
    Frequency,
    first_day_of,
    month_of,
    nearest,
)

_ROUND_SECONDS = [
    *(count * unit for unit in (1, MINUTE) for count in (1, 2, 5, 10, 15, 20, 30)),
    *(count * HOUR for count in (1, 2, 3, 4, 6, 8, 12)),
    DAY,
    WEEK,
]
_JITTER = 0.02
_RARE = 0.02  # Steps that so few rows take are faults, to be named.
_DAYS_THAT_SHOW_A_WEEK = 11
_MOST_PARTS = 7


def frequency_of(local: np.ndarray, gaps: np.ndarray, has_dates: bool) -> Frequency:
    """From all times, on the local clock, and the positive gaps between neighbours in a series."""
    usual = _step_of(gaps)
    days = np.unique(local // DAY) if has_dates else np.zeros(0)
    if has_dates and (months := _in_months(days, gaps, usual)):
        return months
    step = _rounded(usual, has_dates)
    if step == DAY and len(days) >= _DAYS_THAT_SHOW_A_WEEK and ((days + 3) % 7 < 5).all():
        return Frequency("business_day", 1)
    return Frequency("second" if has_dates else "number", step)


def _step_of(gaps: np.ndarray) -> float:
    """The usual gap, unless the data is so sparse that that is several steps."""

    def misfits(step: float, leeway: float) -> float:
        steps = gaps / step
        return float(np.mean(np.abs(steps - np.maximum(1, nearest(steps))) > leeway))

    middle, shortest = (
        float(np.median(gaps[np.abs(gaps / gap - 1) < LEEWAY]))
        for gap in np.quantile(gaps, [0.5, _RARE], method="lower")
    )
    parts = [(shortest / count, _JITTER) for count in range(2, _MOST_PARTS + 1)]
    choices = [(middle, LEEWAY), (shortest, LEEWAY), *parts]
    return next((step for step, leeway in choices if misfits(step, leeway) <= _RARE), middle)


def _rounded(step: float, has_dates: bool) -> float:
    close = (each for each in _ROUND_SECONDS if has_dates and abs(step / each - 1) < _JITTER)
    step = round(step, 6) or step if has_dates else step  # Epoch seconds hold no finer digits.
    return next(close, float(f"{step:.6g}") if step % 1 else step)


def _in_months(days: np.ndarray, gaps: np.ndarray, usual: float) -> Frequency | None:
    count = round(usual / MONTH)
    if not count or abs(usual - count * MONTH) > 3.5 * DAY:
        return None
    firsts = first_day_of(month_of(days))
    if (first_day_of(month_of(days) + 1) == days + 1).all():
        return Frequency("month_end", count)
    # Every 4 or 13 weeks comes close to months, and drifts through them.
    is_even = (nearest(gaps / DAY) % round(usual / DAY) == 0).all() and np.ptp(days - firsts) > 0
    return None if is_even else Frequency("month", count)
