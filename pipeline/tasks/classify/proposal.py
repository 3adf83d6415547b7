"""The data keys of a `classify` job, from a look at its file."""

from typing import Any

from recurra.data.survey import Column, Survey
from recurra.pipeline.tasks.inputs import keys_for_one_answer


def propose(survey: Survey) -> dict[str, Any] | None:
    if survey.format_target == "text":
        return None
    series = survey.series()
    labels = [
        column
        for column in survey.columns
        if column is not series and _can_be_label(column, survey)
        if not series or column.is_constant_within(series)
    ]
    named = [column for column in labels if _is_named_a_label(column, survey)] or labels
    return keys_for_one_answer(survey, named) if named else None


def _is_named_a_label(column: Column, survey: Survey) -> bool:
    return column.name == survey.format_target or column.is_named_a_label


def _can_be_label(column: Column, survey: Survey) -> bool:
    if column.values is None or column.is_numeric_sequence or column.is_time:
        return False
    if _is_named_a_label(column, survey) and not column.is_measured:
        return column.distinct < len(column.cells)
    return column.can_be_label
