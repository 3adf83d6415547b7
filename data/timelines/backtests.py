"""Splits that follow time, and the forecasts that are scored in each."""

from collections.abc import Sequence

import numpy as np

from recurra.data.timelines.history import History, Timeline
from recurra.errors import InputError

_MOST_FORECASTS = 20_000  # Of one target each. Every series gets one, however many there are.
_MOST_VALUES = 2_000_000
_SHARE_THAT_HAS_ENDED = 0.75  # Of all steps, in series that end by the end of the backtests.
_FEWEST_TRAINING_STEPS = 4


def hold_out(
    timelines: Sequence[Timeline], splits: Sequence[str], horizon: int, share: float
) -> None:
    """Moves the training files' latest steps to `splits`, at the same times in every series."""
    trained = [line for line in timelines if "train" in line.spans]
    lengths = [line.spans["train"].stop for line in trained]
    span = max(horizon, round(share * np.median(lengths)))
    needed = len(splits) * horizon + max(horizon, _FEWEST_TRAINING_STEPS)
    # Not the latest end, which one series that runs on could put beyond all others.
    ends = [line.start + length for line, length in zip(trained, lengths, strict=True)]
    order = np.argsort(ends)
    readings = np.cumsum(np.array(lengths)[order])
    end = ends[order[np.searchsorted(readings, _SHARE_THAT_HAS_ENDED * readings[-1])]]
    longest = max(
        min(length, end - line.start) for line, length in zip(trained, lengths, strict=True)
    )
    if longest < needed:
        held = f", of which {len(splits) * horizon:,} are held out" if splits else ""
        raise InputError(
            f"The longest series has {longest:,} steps, and a horizon of {horizon:,} needs at "
            f"least {needed:,}{held}. Add history, or lower data.horizon."
        )
    span = min(span, horizon + (longest - needed) // max(1, len(splits)))
    for line in trained:
        stop = line.spans["train"].stop
        for number, split in enumerate(reversed(splits), start=1):
            start = min(stop, max(0, end - number * span - line.start))
            line.spans[split], stop = range(start, stop), start
        line.spans["train"] = range(stop)


def backtests(
    spans: Sequence[tuple[Timeline, range]], horizon: int, window: int, most: int | None = None
) -> list[History]:
    """At evenly spaced origins in each span, and at most `most` of them in one."""
    spans = [(line, span) for line, span in spans if span]
    targets = sum(line.targets.shape[1] for line, _ in spans) or 1
    most = most or max(1, min(_MOST_FORECASTS, _MOST_VALUES // horizon) // targets)
    found = []
    for line, span in spans:
        first, last = max(1, span.start), max(1, span.start, span.stop - horizon)
        usable = can_be_origin(line.targets[: span.stop], horizon, window).any(axis=1)
        origins = first + np.flatnonzero(usable[first : last + 1])
        chosen = np.linspace(0, len(origins) - 1, min(most, len(origins))).round().astype(int)
        starts = origins[chosen].tolist()
        for origin, stop in zip(starts, [*starts[1:], span.stop], strict=False):
            found.append(History(line, origin, range(origin, stop), span))
    return found


def can_be_origin(targets: np.ndarray, horizon: int, window: int) -> np.ndarray:
    """[T, K]: whether a step has a reading in the window before it, and one in its horizon."""
    counts = np.cumsum(np.pad(~np.isnan(targets), [(1, 0), (0, 0)]), axis=0)
    steps = np.arange(len(targets))
    before = counts[steps] - counts[np.maximum(steps - window, 0)]
    ahead = counts[np.minimum(steps + horizon, len(targets))] - counts[steps]
    return (before > 0) & (ahead > 0)
