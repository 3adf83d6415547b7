"""After how many steps the series repeat themselves."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import correlate

from recurra.data.frequency import DAY, HOUR, MINUTE, WEEK, YEAR, Frequency

_LONGEST = 1000
_LONGEST_SECOND = 700
_MOST_SERIES, _LATEST_STEPS = 500, 20_000
_LEAST_DEPTH = 0.1
_NEARLY_AS_DEEP = 0.6


def cycles_of(frequency: Frequency | None) -> list[int]:
    """The calendar's, in steps: the usual season, and then the longer ones."""
    if not frequency or not frequency.has_dates:
        return []
    if frequency.unit == "business_day":
        return [5, 261]
    steps = [cycle / frequency.span for cycle in (DAY, WEEK, YEAR)]
    if steps[0] > _LONGEST:
        steps = [cycle / frequency.span for cycle in (MINUTE, HOUR)] + steps
    return [round(each) for each in steps if each >= 2 and (each > 20 or each % 1 < 1e-6)]


def seasons_of(series: Sequence[np.ndarray], frequency: Frequency | None) -> list[int]:
    """One or two, or [1] where there is none. `series` are each [T]."""
    series = [each[-_LATEST_STEPS:] for each in series[:: len(series) // _MOST_SERIES + 1]]
    length, cycles = int(np.median(list(map(len, series)))), cycles_of(frequency)
    lags = min(_LONGEST, length // 3) + 1
    distances, count = _distances(series, lags)
    found = _first_dip(distances, count) or _first_dip(*_distances([*map(np.diff, series)], lags))
    if cycles and (not found or any(abs(found / cycle - 1) < 0.05 for cycle in cycles)):
        weeks = [c for c in cycles[1:2] if c in (5 * cycles[0], 7 * cycles[0])]
        usable = [c for c in weeks if c <= min(_LONGEST_SECOND, length // 3)]
        return [cycles[0], *usable] if cycles[0] < length else [1]
    if not found:
        return [1]
    # A week shows as a multiple of the day that is closer than the multiples beside it.
    for lag in range(2 * found, min(lags - found, _LONGEST_SECOND), found):
        if (
            distances[lag]
            < (1 - max(_LEAST_DEPTH, 6 * count**-0.5)) * distances[[lag - found, lag + found]].min()
        ):
            return [found, lag]
    return [found]


def _distances(series: Sequence[np.ndarray], lags: int) -> tuple[np.ndarray, int]:
    """The variance of the change over each lag, and how many readings that is from."""
    found, count = [], 0
    for values in series:
        known = (~np.isnan(values)).astype(float)
        if len(values) < 2 * lags or known.sum() < 2 or not np.nanstd(values):
            continue
        x = np.nan_to_num(values - np.nanmean(values))

        def sums(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
            return correlate(later, earlier)[len(later) - 1 :][:lags]

        pairs = np.maximum(sums(known, known), 1)
        squares = sums(x * x, known) + sums(known, x * x) - 2 * sums(x, x)
        variances = squares / pairs - ((sums(x, known) - sums(known, x)) / pairs) ** 2
        if variances.mean() > 1e-9 * x.var():  # Or else it is a straight line.
            found.append(variances / variances.mean())  # So that each series counts alike.
            count += int(known.sum())
    return (np.mean(found, axis=0) if found else np.ones(lags)), max(1, count)


def _first_dip(distances: np.ndarray, count: int) -> int | None:
    """A season is a lag over which values change far less than over half of it."""
    depths = np.zeros(len(distances))
    for lag in range(3, len(distances)):
        halfway = distances[max(2, lag // 4) : max(3, 3 * lag // 4 + 1)].mean()
        depth = 1 - distances[lag] / max(halfway, 1e-12)
        by_chance = max(_LEAST_DEPTH, 4 * count**-0.5, (lag / count) ** 0.5)
        depths[lag] = depth if depth > by_chance else 0
    if not depths.any():
        return None
    first = int(np.argmax(depths > _NEARLY_AS_DEEP * depths.max()))
    return first + int(np.argmin(distances[first : first * 3 // 2 + 1]))
