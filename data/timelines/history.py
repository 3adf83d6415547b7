"""One series on its grid of steps, and the examples that are views of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from recurra.data.columns import SeriesColumns
from recurra.data.examples import Example, hash_of
from recurra.data.table import Place

FIXED_INPUTS = ("values", "length", "time", "utc_offset", "state")


@dataclass(eq=False)
class Timeline:
    place: Place
    name: str | None
    columns: SeriesColumns
    targets: np.ndarray  # [T, K], NaN where blank or absent.
    covariates: list[np.ndarray]  # Each [T], of numbers or of categories.
    static: tuple[float | str, ...]
    time: np.ndarray | None  # [T], as is the next, which is NaN where no zone was given.
    offset: np.ndarray | None
    start: int  # Of its first step, where the step after the training files' last reading is 0.
    spans: dict[str, range]  # The steps that each split's files gave.
    _changes: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)

    def usual_changes(self, lag: int, stop: int) -> np.ndarray:
        """[2, K]: the mean absolute and root mean square change over `lag`, before `stop`."""
        if (lag, stop) not in self._changes:
            before = self.targets[:stop]
            changes = np.abs(before[lag:] - before[:-lag])
            counts = np.count_nonzero(changes == changes, axis=0)
            sums = np.nansum([changes, changes**2], axis=1) / np.where(counts, counts, np.nan)
            self._changes[lag, stop] = sums ** [[1], [0.5]]
        return self._changes[lag, stop]


class History(Example):
    """A series up to `origin`, where its forecast starts.

    Its `input` is the steps that it alone brings to the statistics. A backtest has a `scored` span,
    of which its forecast covers a part.
    """

    def __init__(
        self, timeline: Timeline, origin: int, own: range, scored: range | None = None
    ) -> None:
        steps = slice(own.start, own.stop)
        given = timeline.targets[steps], *(column[steps] for column in timeline.covariates)
        super().__init__(timeline.place, given, series=timeline.name, static=timeline.static)
        self.timeline, self.origin, self.scored = timeline, origin, scored

    @classmethod
    def until(cls, timeline: Timeline, stop: int) -> "History":
        return cls(timeline, stop, range(stop))

    @property
    def channels(self) -> int:
        return self.timeline.targets.shape[1]

    @property
    def answers(self) -> int:
        return self.truth.size

    @property
    def past(self) -> np.ndarray:
        return self.timeline.targets[: self.origin]

    @cached_property
    def truth(self) -> np.ndarray:
        """[H, K], NaN where there is nothing to score."""
        assert self.scored
        return self._ahead(self.timeline.targets[: self.scored.stop])

    @property
    def future(self) -> list[np.ndarray]:
        """The known covariates, over the horizon."""
        past = len(self.timeline.columns.past_names())
        return [self._ahead(column) for column in self.timeline.covariates[past:]]

    def fingerprint(self) -> int:
        latest = self.past[-64:].tobytes()
        return hash_of(ascii([self.series, self.origin, bool(self.scored)]).encode() + latest)

    def instance(self, inputs: Iterable[str], most_steps: int | None = None) -> dict[str, Any]:
        line, inputs = self.timeline, list(inputs)
        steps = slice(max(0, self.origin - (most_steps or self.origin)), self.origin)
        row: dict[str, Any] = {"values": line.targets[steps], "length": steps.stop - steps.start}
        if "time" in inputs:
            row["time"] = np.full(row["length"], np.nan) if line.time is None else line.time[steps]
        if "utc_offset" in inputs:
            row["utc_offset"] = np.nan if line.offset is None else float(line.offset[steps][-1])
        given = [*(column[steps] for column in line.covariates), *self.future, *self.static]
        return row | dict(zip((n for n in inputs if n not in FIXED_INPUTS), given, strict=True))

    def _ahead(self, column: np.ndarray) -> np.ndarray:
        horizon = self.timeline.columns.horizon or 0
        found = column[self.origin : self.origin + horizon]
        if len(found) == horizon:
            return found
        blank = "" if column.dtype == object else np.nan
        rest = np.full((horizon - len(found), *column.shape[1:]), blank, column.dtype)
        return np.concatenate([found, rest])
