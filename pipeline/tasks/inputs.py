"""For `recurra init`: which columns are the sequence, where each has one answer."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import Any

from recurra.data.survey import Column, Survey
from recurra.pipeline.tasks import Undecided

_WITH_RANGES = ("csv", "excel", "parquet")
_FEWEST_STEP_COLUMNS = 8


def keys_for_one_answer(survey: Survey, named: list[Column]) -> dict[str, Any] | None:
    """`named` are the columns that could be the target."""
    series = survey.series()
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
