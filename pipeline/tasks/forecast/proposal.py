"""The data keys of a `forecast` job, from a look at its file."""

from itertools import combinations
from typing import Any

from recurra.data.columns import plain_name
from recurra.data.survey import Column, Survey
from recurra.data.timelines.layout import steps_among, time_columns
from recurra.pipeline.tasks import Undecided

_FEWEST_STEP_COLUMNS = 8
_MOST_IDS_TRIED = 8
_TARGETS = ("y", "target", "value", "sales", "demand")


def propose(survey: Survey) -> dict[str, Any] | None:
    columns = survey.columns
    if survey.format_input or any(c.is_numeric_sequence for c in columns):
        return None
    if not (time := time_columns(columns)):
        return _of_wide_rows(columns)
    rest = [column for column in columns if column.name not in time]
    ids = _ids([column for column in columns if column.name in time], rest)
    rest = [column for column in rest if column not in (ids or [])]
    numbers = [c for c in rest if c.content == "number" and not c.is_id]
    labels = [c for c in rest if c.is_named_a_label and c not in numbers]
    if len(time) == 1 and next(c for c in columns if c.name in time).content == "number":
        labels += [c for c in rest if c.content == "words"]  # A recording, which has no calendar.
    if ids:
        fixed = [c for c in numbers if len(ids) == 1 and c.is_constant_within(ids[0])]
        labels += [column for column in fixed if column.is_named_a_label]
        numbers = [column for column in numbers if column not in fixed]
    if ids is None or labels or not numbers or any(column.is_text for column in rest):
        return None
    names = [column.name for column in numbers]
    named = [name for name in names if plain_name(name) in _TARGETS]
    target = names if len(names) == 1 else named if len(named) == 1 else Undecided(names)
    return {"time": time, "target": target} | ({"series": [c.name for c in ids]} if ids else {})


def _ids(time: list[Column], others: list[Column]) -> list[Column] | None:
    """The fewest columns that part the rows of one time, if any do."""
    candidates = [
        c for c in others if c.values and not c.is_measured and 2 * c.distinct <= len(c.cells)
    ]
    candidates.sort(key=lambda c: (not c.is_id, c.content != "words"))
    for count in range(3):
        for ids in combinations(candidates[:_MOST_IDS_TRIED], count):
            keys = set(zip(*(column.values or [] for column in [*time, *ids]), strict=False))
            if len(keys) >= 0.99 * len(time[0].cells):
                return list(ids)
    return None


def _of_wide_rows(columns: list[Column]) -> dict[str, Any] | None:
    """A row a series: an id of its own, many numbers, and no label."""
    first, *rest = columns
    is_an_id = first.content == "words" and first.distinct == len(first.cells)
    is_wide = is_an_id and len(steps_among(rest)) >= _FEWEST_STEP_COLUMNS
    has_label = any(column.is_named_a_label for column in rest)
    return {"layout": "wide", "series": first.name} if is_wide and not has_label else None
