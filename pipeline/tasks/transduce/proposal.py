"""The data keys of a `transduce` job, from a look at its file."""

import re
from typing import Any

from recurra.data.columns import plain_name
from recurra.data.survey import Survey

_TARGET = re.compile(r"(targets?|outputs?|y)(_.*)?")
_NO_INPUT = re.compile(r"(masks?|lengths?)(_.*)?")


def propose(survey: Survey) -> dict[str, Any] | None:
    series = survey.series()
    columns = [
        column
        for column in survey.columns
        if not _NO_INPUT.fullmatch(plain_name(column.name))
        if column.is_numeric_sequence
        or (series and column.content == "number" and not column.is_constant_within(series))
    ]
    time = next((column for column in survey.columns if series and column.is_time), None)
    targets = [column.name for column in columns if _TARGET.fullmatch(plain_name(column.name))]
    inputs = [
        column.name for column in columns if column.name not in targets and column is not time
    ]
    # Beside a label, y is an axis.
    is_an_axis = list(map(plain_name, targets)) == ["y"] and any(
        column.is_named_a_label and column not in columns for column in survey.columns
    )
    if not targets or not inputs or is_an_axis:
        return None
    joining = {"series": series, "time": time}
    return {"input": inputs, "target": targets} | {k: c.name for k, c in joining.items() if c}
