"""Joins a table with a row a step into a sequence for each id, and checks its time."""

import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.table import Place
from recurra.errors import InputError

_STEPS_IN_PART = 1 << 18
_ROWS_IN_PART = 32_768
_GAP = 1.5  # Times the usual step. Months differ by less.
_REGULAR_SHARE = 0.8  # With fewer steps near the usual one, these are events, and have no gaps.


class Series:
    """A series' rows may lie anywhere in the file, so the values wait on the disk until its end."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._numbers: dict[str | None, int] = {}
        self._firsts: list[Example] = []
        self._rows: dict[str, list[np.ndarray]] = {"series": [], "line": [], "time": []}
        self._spill: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115  `joined` closes it.
        self._channels = self._width = 0

    def add(self, rows: list[Example], values: np.ndarray, targets: np.ndarray | None) -> None:
        numbers = [self._number_of(row) for row in rows]
        self._rows["series"].append(np.array(numbers, np.int32))
        self._rows["line"].append(np.array([row.place.line for row in rows], np.uint32))
        self._rows["time"].append(np.array([row.time or 0.0 for row in rows]))
        block = values if targets is None else np.hstack([values, targets])
        self._channels, self._width = values.shape[1], block.shape[1]
        self._spill.write(block.tobytes())

    def joined(self, notes: list[str]) -> Iterator[list[Example]]:
        """In order of time, or else of rows. What is odd about the time is added to `notes`."""
        series, lines, times = (np.concatenate(self._rows.pop(key)) for key in list(self._rows))
        order = np.argsort(series, kind="stable")
        if self._columns.time:
            order = self._by_time(order, series, lines, times, notes)
        ends = np.cumsum(np.bincount(series)).tolist()
        del series, lines, times
        with self._spill:
            self._spill.flush()
            part: list[Example] = []
            start = part_start = 0
            values = self._mapped()
            for first, end in zip(self._firsts, ends, strict=True):
                steps = np.asarray(values[order[start:end]])
                has_targets = self._width > self._channels
                target = steps[:, self._channels :] if has_targets else first.target
                named = first.series, first.group, None, first.static
                part.append(Example(first.place, steps[:, : self._channels], target, *named))
                start = end
                if end - part_start >= _STEPS_IN_PART or len(part) == _ROWS_IN_PART:
                    yield part
                    part, part_start, values = [], end, self._mapped()  # Frees the pages read.
            if part:
                yield part

    def _mapped(self) -> np.ndarray:
        return np.memmap(self._spill, np.float64, "r").reshape(-1, self._width)

    def _number_of(self, row: Example) -> int:
        number = self._numbers.setdefault(row.series, len(self._firsts))
        if number == len(self._firsts):
            self._firsts.append(row)
        first = self._firsts[number]
        if row.target != first.target or row.group != first.group or row.static != first.static:
            names = [
                ", ".join(self._columns.target_names()),
                self._columns.group,
                *(self._columns.static or []),
            ]
            now, before = ([each.target, each.group, *each.static] for each in (row, first))
            name = next(
                n for n, *pair in zip(names, now, before, strict=True) if pair[:1] != pair[1:]
            )
            raise InputError(
                f"{row.place}: {name!r} differs from line {first.place.line}, in the same "
                f"series {row.series!r}. Give each series one value, or each sequence its own id."
            )
        return number

    def _by_time(
        self,
        order: np.ndarray,
        series: np.ndarray,
        lines: np.ndarray,
        times: np.ndarray,
        notes: list[str],
    ) -> np.ndarray:
        goes_on = np.diff(series[order]) == 0

        def note(is_odd: np.ndarray, fault: str, remedy: str) -> None:
            if len(rows := order[1:][is_odd & goes_on]):
                first = self._firsts[series[rows.min()]]
                place: Place = first.place._replace(line=int(lines[rows.min()]))
                notes.append(
                    f"{place}: {self._columns.time!r} {fault}, in series {first.series!r}, and at "
                    f"{len(rows) - 1:,} other rows. {remedy}"
                )

        steps = np.diff(times[order])
        if (steps[goes_on] < 0).any():
            remedy = "The steps are put in order of time. If two sequences share an id, part them."
            note(steps < 0, "runs backwards", remedy)
            order = np.lexsort([times, series])
            steps = np.diff(times[order])
        note(steps == 0, "repeats", "Each such row is a step. Remove any that is a copy.")
        if len(forward := steps[goes_on & (steps > 0)]):
            usual = np.median(forward)
            if np.mean(np.abs(forward / usual - 1) < _GAP - 1) >= _REGULAR_SHARE:
                remedy = "The model sees steps as evenly spaced. Add empty rows for those missing."
                note(steps > _GAP * usual, f"has a gap in its steps of {usual:g}", remedy)
        return order
