"""The data keys of a `regress` job, from a look at its file."""

from typing import Any

from recurra.data.survey import Column, Survey
from recurra.pipeline.tasks.inputs import keys_for_one_answer

_MOST_CLASSES = 20


def propose(survey: Survey) -> dict[str, Any] | None:
    series = survey.series()
    columns = [c for c in survey.columns if not series or c.is_constant_within(series)]
    amounts = [c for c in columns if c is not series and _is_an_amount(c)]
    named = [c for c in amounts if c.is_named_a_label or c.name == survey.format_target]
    if named:
        return keys_for_one_answer(survey, named) if named[0].is_measured else None
    # Beside a label, or beside many like it, a number is an input.
    has_label = any(c.is_named_a_label or c.can_be_label for c in columns if c is not series)
    return keys_for_one_answer(survey, amounts) if 0 < len(amounts) < 8 and not has_label else None


def _is_an_amount(column: Column) -> bool:
    is_a_number = column.content == "number" and not column.is_id and not column.is_time
    return is_a_number and (column.is_measured or column.distinct > _MOST_CLASSES)
