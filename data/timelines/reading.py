"""From files to timelines: sorted, checked, and with a step for every absent row."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recurra.data.columns import SPLITS, SeriesColumns
from recurra.data.frequency import DAY, HOUR, LEEWAY, Frequency, nearest
from recurra.data.table import Place
from recurra.data.timelines.history import Timeline
from recurra.data.timelines.rows import Numbering, read_rows
from recurra.data.timelines.spacing import frequency_of
from recurra.data.timelines.stamps import shown
from recurra.errors import InputError
from recurra.limits import MAX_SERIES_STEPS

_ALWAYS_ROOM_FOR = 2_000_000
_MOST_STEPS_A_ROW = 100
_DRIFT, _STEPS_THAT_SHOW_DRIFT = 0.03, 20


def read_timelines(
    files: Mapping[str, Sequence[Path]], columns: SeriesColumns, notes: list[str]
) -> tuple[list[Timeline], SeriesColumns]:
    """Each split's files continue those before. The columns come back with their frequency."""
    table = _Table(files, columns)
    if not table.is_timed and columns.absent == "zero" and columns.layout == "long":
        raise InputError("data.absent: zero needs times, to tell which rows are. Set data.time.")
    steps = table.steps()
    table.check_order(steps)
    notes += table.gaps(steps)
    return list(table.timelines(steps)), table.columns


class _Table:
    """All rows, by series and then by time."""

    def __init__(self, files: Mapping[str, Sequence[Path]], columns: SeriesColumns) -> None:
        series, parts, kinds = Numbering(), [], {}
        self._files: list[Place] = []
        splits = []
        for split, file in ((s, file) for s in SPLITS for file in files.get(s, [])):
            rows = read_rows(file, columns, series)
            if rows.stamps and not columns.dates:  # A short file may not show the order.
                columns = columns.model_copy(update={"dates": rows.stamps.order})
            kinds[rows.stamps and rows.stamps.has_dates] = file.name
            count = len(rows.arrays["line"])
            parts.append(rows.arrays | {"file": np.full(count, len(self._files), np.int32)})
            self._files.append(rows.file)
            splits.append(SPLITS.index(split))
        if len(kinds) > 1:
            raise InputError(f"{' and '.join(kinds.values())} must give their times alike.")
        self.columns, self._names = columns, list(series.numbers)
        self.is_timed, self._has_dates = None not in kinds, True in kinds
        self._of = {k: np.concatenate([part.pop(k) for part in parts]) for k in list(parts[0])}
        order = np.lexsort([self._of[key] for key in ("time", "series") if key in self._of])
        for key, column in self._of.items():
            self._of[key] = column[order]
        self._split = np.array(splits, np.int8)[self._of["file"]]
        self._has_reading = ~np.isnan(self._of["targets"]).all(axis=1)
        if not self._has_reading[self._split == splits[0]].any():
            raise InputError(f"Every target in {self._files[0].file} is blank. Check data.target.")
        self._is_first = np.diff(self._of["series"], prepend=-1) != 0
        self._frequency = Frequency("number", 1)

    def steps(self) -> np.ndarray:
        """How many each row lies after the one before it, which is 0 for a series' first."""
        if not self.is_timed:
            self.columns = self.columns.model_copy(update={"frequency": None})
            return (~self._is_first).astype(np.int64)
        gaps = np.diff(self._of["time"], prepend=np.nan)
        self._refuse_repeats((gaps == 0) & ~self._is_first)
        self._frequency = self._settled_frequency(gaps[~self._is_first])
        self.columns = self.columns.model_copy(update={"frequency": str(self._frequency)})
        exact = np.where(self._is_first, 0, np.diff(self._ticks(slice(None)), prepend=np.nan))
        steps = nearest(exact)
        if (is_off := ~self._is_first & ((np.abs(exact - steps) > LEEWAY) | (steps == 0))).any():
            row = int(is_off.argmax())
            raise InputError(
                f"{self._place(row)}: {self._when(row)} is no whole number of steps of "
                f"{self._frequency} after {self._when(row - 1)}{self._in_series(row)}. The data "
                f"has {is_off.sum():,} such in all. Set data.frequency if that is not the step, "
                "or sum or average the rows into even steps."
            )
        if (
            steps.sum() > _STEPS_THAT_SHOW_DRIFT
            and abs((ratio := exact.sum() / steps.sum()) - 1) > _DRIFT
        ):
            raise InputError(
                f"The rows of {self._files[0].file} lie {ratio:.2f} times {self._frequency} apart "
                "on average, so its times cannot be continued. Check data.frequency, or list the "
                "time in data.ignore to take the rows as they come."
            )
        most = min(MAX_SERIES_STEPS, max(_ALWAYS_ROOM_FOR, _MOST_STEPS_A_ROW * len(steps)))
        if steps.sum() > most:
            row = int(steps.argmax())
            raise InputError(
                f"{self._place(row)}: {self._when(row)} is {steps[row]:,.0f} steps of "
                f"{self._frequency} after {self._when(row - 1)}, and the series would have over "
                f"{most:,} steps in all. Correct the time, or check data.frequency."
            )
        return steps.astype(np.int64)

    def check_order(self, steps: np.ndarray) -> None:
        if (is_early := (np.diff(self._split, prepend=0) < 0) & (steps > 0)).any():
            row = int(is_early.argmax())
            early, late = (SPLITS[self._split[each]] for each in (row - 1, row))
            raise InputError(
                f"{self._place(row - 1)}: {self._when(row - 1)}{self._in_series(row)} lies before "
                f"{self._when(row)} of data.{late}. data.{early} must continue each series."
            )

    def gaps(self, steps: np.ndarray) -> Iterator[str]:
        absent, row = np.maximum(steps - 1, 0), int(steps.argmax())
        if absent.any() and self.columns.absent == "missing":
            yield (
                f"{self._place(row)}: rows are absent for {absent[row]:,} of the steps of "
                f"{self._frequency} before {self._when(row)}{self._in_series(row)}, and for "
                f"{absent.sum():,} in all. They are masked. If they mean 0, set data.absent: zero."
            )
        elif absent.any() and (covariates := self.columns.covariates()):
            yield (
                f"{self._place(row)}: the {absent.sum():,} absent rows keep each series' last "
                f"{covariates[0]!r}. That suits a price. If it marks single days, as an offer "
                "does, add those rows with a target of 0."
            )

    def timelines(self, steps: np.ndarray) -> Iterator[Timeline]:
        starts = np.flatnonzero(self._is_first).tolist()
        # Each split's last reading, which is where its series end if absent rows are zeros.
        ends = {
            split: float(self._ticks(rows).max())
            for number, split in enumerate(SPLITS)
            if self.is_timed
            and len(rows := np.flatnonzero(self._has_reading & (self._split == number)))
        }
        for start, stop in zip(starts, [*starts[1:], len(steps)], strict=True):
            yield self._timeline(slice(start, stop), np.cumsum(steps[start:stop]), ends)

    def _timeline(self, rows: slice, places: np.ndarray, ends: dict[str, float]) -> Timeline:
        """`places` are the steps that the rows stand at."""
        columns, of = self.columns, {key: column[rows] for key, column in self._of.items()}
        first_tick = self._ticks(slice(rows.start, rows.start + 1))[0] if ends else 0
        stops = {split: int(nearest(tick - first_tick)) + 1 for split, tick in ends.items()}
        spans = self._spans(rows, places, stops if columns.absent == "zero" else {})
        length = max(places[-1] + 1, *(span.stop for span in spans.values()), 0)
        latest = np.searchsorted(places, np.arange(length), "right") - 1
        since = np.arange(length) - places[latest]

        def spread(column: np.ndarray, absent: Any) -> np.ndarray:
            if len(column) == length:
                return column
            return np.where(
                (since == 0).reshape(-1, *[1] * (column.ndim - 1)), column[latest], absent
            )

        count = len(columns.covariates())
        covariates = [of[str(number)] for number in range(count)]
        if columns.absent == "zero":
            # A covariate that was blank just when nothing was sold would give the sales away.
            covariates = [column[latest] for column in covariates]
        else:
            covariates = [spread(c, "" if c.dtype == object else np.nan) for c in covariates]
        time, offset = of.get("time"), of.get("offset")
        if time is not None and offset is not None and len(time) < length:
            time, offset = time[latest], offset[latest]
            later = self._frequency.after(time, np.nan_to_num(offset), since)
            time = np.where(since == 0, time, later)
        static = tuple(
            self._only_value(name, of[str(count + number)], rows.start)
            for number, name in enumerate(columns.static or [])
        )
        trained = spans["train"].stop if "train" in spans else 0
        return Timeline(
            self._place(rows.start),
            self._names[of["series"][0]],
            columns,
            spread(of["targets"], 0.0 if columns.absent == "zero" else np.nan),
            covariates,
            static,
            time,
            offset,
            -stops.get("train", trained),
            spans,
        )

    def _spans(self, rows: slice, places: np.ndarray, stops: dict[str, int]) -> dict[str, range]:
        """Up to each split's last reading, or to `stops`."""
        spans, done = {}, 0
        for number, split in enumerate(SPLITS):
            is_own = self._split[rows] == number
            if stops.get(split, 0) > done:
                spans[split], done = range(done, stops[split]), stops[split]
            elif not stops and len(read := places[is_own & self._has_reading[rows]]):
                spans[split] = range(int(places[is_own][0]), int(read[-1]) + 1)
        return spans

    def _only_value(self, name: str, column: np.ndarray, first_row: int) -> float | str:
        filled = np.flatnonzero(
            (column == column) & (column != "" if column.dtype == object else True)
        )
        value = column[filled[0] if len(filled) else 0]
        if len(others := filled[column[filled] != value]):
            row = first_row + int(others[0])
            raise InputError(
                f"{self._place(row)}: {name!r} changes{self._in_series(row)}, and so is not "
                "static. List it in data.input, or in data.known if it is known ahead."
            )
        return value if isinstance(value, str) else float(value)

    def _settled_frequency(self, gaps: np.ndarray) -> Frequency:
        stated = self.columns.frequency and Frequency.parse(self.columns.frequency)
        if stated and stated.has_dates == self._has_dates and stated.unit != "month":
            return stated
        if not len(gaps):
            if stated:
                return stated
            raise InputError(
                f"No series in {self._files[0].file} has two rows. Check data.series and data.time."
            )
        found = frequency_of(self._local(slice(None)), gaps, self._has_dates)
        if stated and stated.unit == "month" and self._has_dates:  # It may mean months' ends.
            return stated._replace(unit=found.unit) if found.unit == "month_end" else stated
        return found

    def _local(self, rows: Any) -> np.ndarray:
        return self._of["time"][rows] + np.nan_to_num(self._of["offset"][rows])

    def _ticks(self, rows: Any) -> np.ndarray:
        """Days follow the local clock, and hours do not."""
        times = self._local(rows) if self._frequency.span >= DAY else self._of["time"][rows]
        return self._frequency.ticks(times, times, 0)

    def _refuse_repeats(self, is_repeat: np.ndarray) -> None:
        if not is_repeat.any():
            return
        row, count = int(is_repeat.argmax()), int(is_repeat.sum())
        remedy = "Keep one row for each time, or add them up."
        is_at_night = self._has_dates and 0 < self._of["time"][row] % DAY < 4 * HOUR
        if self._split[row] != self._split[row - 1]:
            remedy = f"data.{SPLITS[self._split[row]]} must continue each series, not repeat it."
        elif 4 * count > len(is_repeat):
            remedy += (
                " If they are of several series, set data.series to all the columns of the id."
            )
        elif is_at_night and np.isnan(self._of["offset"][row]):
            remedy += " If the clocks went back then, set data.timezone, such as Europe/Paris."
        raise InputError(
            f"{self._place(row)}: the time {self._when(row)}{self._in_series(row)} is a duplicate "
            f"of {self._place(row - 1)}. The data has {count:,} such in all. {remedy}"
        )

    def _place(self, row: int) -> Place:
        return self._files[self._of["file"][row]]._replace(line=int(self._of["line"][row]))

    def _when(self, row: int) -> str:
        return shown(self._of["time"][row], self._of["offset"][row], self._has_dates)

    def _in_series(self, row: int) -> str:
        name = self._names[self._of["series"][row]]
        return "" if name is None else f" in series {name!r}"
