"""The data keys of a `forecast` job, from a look at its file."""

from typing import Any

from recurra.data.columns import plain_name
from recurra.data.survey import Column, Survey
from recurra.data.timelines.layout import time_columns
from recurra.pipeline.tasks import Undecided

_FEWEST_STEP_COLUMNS = 8
_TARGETS = ("y", "target", "value", "sales", "demand")


def propose(survey: Survey) -> dict[str, Any] | None:
    columns = survey.columns
    if survey.format_input or any(c.is_numeric_sequence for c in columns):
        return None
    if not (time := time_columns(columns)):
        return _of_wide_rows(columns)
    rest = [column for column in columns if column.name not in time]
    moments = list(zip(*(c.cells for c in columns if c.name in time), strict=True))
    series = None
    if len(set(map(str, moments))) < 0.9 * len(moments):
        series = next((c for c in rest if _parts_the_rows(c, moments)), None)
    series = series or survey.series()
    if any(
        c.is_text or (c.is_named_a_label and c.content != "number") for c in rest if c is not series
    ):
        return None
    numbers = [c for c in rest if c.content == "number" and not c.is_id and c is not series]
    if series:
        numbers, fixed = ([c for c in numbers if c.is_constant_within(series) == k] for k in (0, 1))
        if any(column.is_named_a_label for column in fixed):
            return None
    names = [column.name for column in numbers]
    named = [name for name in names if plain_name(name) in _TARGETS]
    target = names if len(names) == 1 else named if len(named) == 1 else Undecided(names)
    keys = {"time": time, "target": target} | ({"series": series.name} if series else {})
    return keys if names else None


def _parts_the_rows(column: Column, moments: list[Any]) -> bool:
    is_an_id = column.content == "words" or column.is_id
    return is_an_id and len(set(zip(column.values or [], map(str, moments), strict=False))) == len(
        moments
    )


def _of_wide_rows(columns: list[Column]) -> dict[str, Any] | None:
    """A row a series: an id of its own, and nothing but numbers after it."""
    first, *steps = columns
    is_an_id = first.content == "words" and first.distinct == len(first.cells)
    is_numeric = all(c.content in ("number", "empty") and not c.is_named_a_label for c in steps)
    is_wide = is_an_id and is_numeric and len(steps) >= _FEWEST_STEP_COLUMNS
    return {"layout": "wide", "series": first.name} if is_wide else None
