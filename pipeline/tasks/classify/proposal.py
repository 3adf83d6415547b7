"""The data keys of a `classify` job, from a look at its file."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import Any

from recurra.data.survey import Column, Survey
from recurra.pipeline.tasks import Undecided

_WITH_RANGES = ("csv", "excel", "parquet")
_FEWEST_STEP_COLUMNS = 8


def propose(survey: Survey) -> dict[str, Any] | None:
    series = survey.series()
    labels = [
        column
        for column in survey.columns
        if column is not series and _can_be_label(column, survey)
        if not series or column.is_constant_within(series)
    ]
    if not labels:
        return None
    named = [column for column in labels if _is_named_a_label(column, survey)] or labels
    target = named[0].name if len(named) == 1 else Undecided([column.name for column in named])
    rest = [column for column in survey.columns if column not in named and column is not series]
    if survey.format_input:
        return {"input": survey.format_input, "target": target}
    numbers = [c for c in rest if c.content == "number" and not c.is_id and not c.is_time]
    keys: dict[str, Any] = {"target": target}
    if series:
        steps = [column.name for column in numbers if not column.is_constant_within(series)]
        time = next(({"time": column.name} for column in rest if column.is_time), {})
        return {"input": steps} | keys | {"series": series.name} | time if steps else None
    if sequences := [column for column in rest if column.is_numeric_sequence]:
        is_clear = all(column.content == "readings" for column in sequences)
        kind = {} if is_clear else {"kind": Undecided(["numbers", "text"])}
        return {"input": [column.name for column in sequences]} | keys | kind
    if texts := [column.name for column in rest if column.is_text]:
        return {"input": texts} | keys
    steps_range = _step_columns(survey, numbers, named) if survey.format in _WITH_RANGES else None
    return {"input": steps_range} | keys if steps_range else None


def _step_columns(survey: Survey, numbers: list[Column], labels: list[Column]) -> Any:
    """A range of neighbours that are numbered alike, as t1 to t96 are. Other ranges need a look."""

    def stem(column: Column) -> str:
        return re.sub(r"\d+", "0", column.name)

    def long_runs(key: Callable[[Column], str]) -> list[list[Column]]:
        chosen = {column.name for column in numbers}
        runs = groupby(survey.columns, lambda c: key(c) if c.name in chosen else None)
        found = [list(run) for name, run in runs if name is not None]
        return [run for run in found if len(run) >= _FEWEST_STEP_COLUMNS]

    alike = long_runs(stem)
    ranges = [f"{run[0].name}..{run[-1].name}" for run in alike or long_runs(lambda _: "")]
    if len(alike) == 1:
        # A step with few values may have been taken for a label, or for an id.
        strays = [c for c in survey.columns if c not in alike[0] and stem(c) == stem(alike[0][0])]
        if all([column] == labels for column in strays):
            return ranges
    return Undecided(ranges) if ranges else None


def _is_named_a_label(column: Column, survey: Survey) -> bool:
    return column.name == survey.format_target or column.is_named_a_label


def _can_be_label(column: Column, survey: Survey) -> bool:
    if column.values is None or column.is_numeric_sequence or column.is_time:
        return False
    is_measured = column.content == "number" and any(
        re.search(r"[.,]\d*[1-9]", value) for value in column.values
    )
    if _is_named_a_label(column, survey) and not is_measured:
        return column.distinct < len(column.cells)
    is_few = 1 < column.distinct <= len(column.cells) / 3 and "" not in column.values
    return is_few and not (is_measured or column.is_id or column.is_text)
