"""Series for `forecast`: to train on, to backtest, and to go on from."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recurra.data.cache import Cache
from recurra.data.columns import SPLITS, SeriesColumns
from recurra.data.frequency import Frequency
from recurra.data.splits import Splits
from recurra.data.store import Examples
from recurra.data.timelines.backtests import backtests, hold_out
from recurra.data.timelines.history import History, Timeline
from recurra.data.timelines.layout import settle_layout
from recurra.data.timelines.reading import read_timelines
from recurra.data.timelines.seasons import cycles_of, seasons_of
from recurra.errors import InputError, excerpt
from recurra.pipeline.tasks.forecast.options import Job

_LONGEST_USUAL_HORIZON = 100
_MOST_TARGETS_FOR_A_SEASON = 20


def read(job: Job, cache: Cache | None = None) -> Splits:
    data, notes = job.data, list[str]()
    columns = settle_layout(data.train[0], _columns(job), notes)
    timelines, columns = read_timelines(data.files(), columns, notes)
    stated = data.frequency or columns.frequency
    frequency = Frequency.parse(stated) if stated else None
    horizon = columns.horizon or _usual_horizon(timelines, frequency)
    held = [split for split in SPLITS[1:] if not data.validation and not getattr(data, split)]
    hold_out(timelines, held, horizon, data.validation_fraction)

    train = [History.until(line, span.stop) for line, span in _spans(timelines, "train")]
    series = [t for each in train for t in each.past.T[:_MOST_TARGETS_FOR_A_SEASON]]
    season = columns.season or seasons_of(series, frequency)
    columns = columns.model_copy(update={"horizon": horizon, "season": season})
    for line in timelines:
        line.columns = columns
    window = min(job.model.window or horizon, horizon)
    validation, test = (
        Examples.of(backtests(_spans(timelines, split), horizon, window, data.backtests))
        for split in SPLITS[1:]
    )
    if not validation or (data.test and not test):
        raise InputError(
            f"No series has readings both in the {'test' if validation else 'validation'} period "
            f"and in the {window:,} steps before one of them. Check that the files continue the "
            "same series, under the same ids."
        )
    facts = {"notes": notes, "timelines": timelines}
    return Splits(columns, Examples.of(train, facts), validation, test, None, "validation" in held)


def read_new(files: Sequence[Path], columns: SeriesColumns) -> Examples:
    """Each series up to its last reading."""
    notes: list[str] = []
    timelines, found = read_timelines({"train": files}, columns, notes)
    if columns.frequency and found.frequency not in (None, columns.frequency):
        raise InputError(
            f"{files[0].name} has steps of {found.frequency}, and the model of "
            f"{columns.frequency}. Give the times as training did."
        )
    notes += _naming(
        [line for line in timelines if not line.spans], "has no reading, and so gets no forecast"
    )
    histories = [History.until(line, span.stop) for line, span in _spans(timelines, "train")]
    return Examples.of(histories, {"notes": notes})


def to_predict(examples: Examples, legend: dict[str, Any]) -> Examples:
    for history in histories(examples, legend):
        line, horizon = history.timeline, legend["horizon"]
        if line.columns.known and len(line.targets) < history.origin + horizon:
            raise InputError(
                f"{history.place}: the model needs {line.columns.known[0]!r} for the {horizon:,} "
                f"steps after the last reading{_of(line)}. Add those rows, with a blank target."
            )
    return examples


def to_score(examples: Examples, legend: dict[str, Any]) -> Examples:
    """Backtests of what the model has not seen, where the times show that."""
    window, horizon, seen = legend["window"], legend["horizon"], legend["trained_until"]
    lines = [(each.timeline, each.origin) for each in histories(examples, legend)]
    unseen = [
        (line, range(int(np.searchsorted(line.time, seen, "right")), stop))
        for line, stop in lines
        if line.time is not None and seen is not None and line.time[0] <= seen
    ]
    found = backtests(unseen, horizon, min(window, horizon))
    rest = (
        lines
        if not found
        else [(n, stop) for n, stop in lines if n.time is not None and n.time[0] > seen]
    )
    spans = [
        (line, range(min(window, stop - horizon), stop)) for line, stop in rest if stop > horizon
    ]
    facts = {"notes": list(examples.facts["notes"])}
    if unseen and not found:
        facts["notes"].append(
            f"{examples[0].place.file} ends within the model's training data, which flatters "
            "the scores."
        )
    if not (found := found + backtests(spans, horizon, min(window, horizon))):
        raise InputError(
            f"No series of {examples[0].place.file} is longer than the horizon of {horizon:,} "
            "steps. Give each its history, as well as the steps to score."
        )
    if (longest := max(each.origin for each in found)) < window // 2:
        facts["notes"].append(
            f"{examples[0].place.file} gives each forecast at most {longest:,} steps of history, "
            f"and the model reads {window:,}. Put the earlier rows before these."
        )
    return Examples.of(found, facts)


def findings(job: Job, splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    timelines = splits.train.facts["timelines"]
    new = [line for line in timelines if "train" not in line.spans and line.spans]
    found = _naming(new, "is not in data.train, and so is forecast from its own first steps")
    found += _naming([line for line in timelines if not line.spans], "has no reading")
    if earlier:
        for key in ("season", "calendar"):
            if getattr(job.data, key) not in (None, earlier[key]):
                raise InputError(
                    f"training.warm_start: that model has data.{key}: {earlier[key]}. Make them "
                    "agree, or drop the warm start."
                )
        found.append(
            "The earlier model may have been trained on the period of the backtests, which would "
            "flatter their scores."
        )
    return found


def histories(examples: Iterable[Any], legend: dict[str, Any] | None = None) -> list[History]:
    found: list[History] = list(examples)
    if legend and found[0].channels != len(legend["targets"]):
        raise InputError(
            f"{found[0].place}: the model forecasts {len(legend['targets'])} targets, and this "
            f"series has {found[0].channels}. Check data.target."
        )
    return found


def _columns(job: Job) -> SeriesColumns:
    columns = job.data.columns()
    assert isinstance(columns, SeriesColumns)
    return columns


def _spans(timelines: Sequence[Timeline], split: str) -> list[tuple[Timeline, range]]:
    return [(line, span) for line in timelines if (span := line.spans.get(split))]


def _usual_horizon(timelines: Sequence[Timeline], frequency: Frequency | None) -> int:
    """As long as the test data, or else as the calendar's season, if there is history for that."""
    longest = max(span.stop for _, span in _spans(timelines, "train"))
    tested = [int(np.median(n)) for n in [[len(s) for _, s in _spans(timelines, "test")]] if n]
    choices = [*tested, *cycles_of(frequency)[:1]]
    return next((h for h in choices if h <= min(_LONGEST_USUAL_HORIZON, longest // 3)), 1)


def _naming(lines: Sequence[Timeline], fault: str) -> list[str]:
    others = f". The same holds for {len(lines) - 1:,} others" * (len(lines) > 1)
    return [f"{line.place}: the series {excerpt(line.name)} {fault}{others}." for line in lines[:1]]


def _of(line: Timeline) -> str:
    return "" if line.name is None else f" of {excerpt(line.name)}"
