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
    shortest = np.quantile(gaps, _RARE, method="higher")
    near = gaps[gaps < (1 + 2 * LEEWAY) * shortest]
    usual = float(np.median(near))
    days = np.unique(local // DAY) if has_dates else np.zeros(0)
    if has_dates and (months := _in_months(days, gaps, usual)):
        return months
    # Sparse data may have no two rows in a row, and so only multiples of its step.
    steps = (_rounded(usual / parts, has_dates) for parts in range(1, _MOST_PARTS + 1))
    step = next((s for s in steps if _fits(gaps / s)), _rounded(usual, has_dates))
    if step == DAY and len(days) >= _DAYS_THAT_SHOW_A_WEEK and ((days + 3) % 7 < 5).all():
        return Frequency("business_day", 1)
    return Frequency("second" if has_dates else "number", step)


def _fits(steps: np.ndarray) -> bool:
    return np.mean(np.abs(steps - nearest(steps)) > LEEWAY) <= _RARE


def _rounded(step: float, has_dates: bool) -> float:
    close = (each for each in _ROUND_SECONDS if has_dates and abs(step / each - 1) < _JITTER)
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
