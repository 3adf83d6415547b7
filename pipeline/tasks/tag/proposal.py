"""The data keys of a `tag` job, from a look at its file."""

from typing import Any

from recurra.data.lists import listed
from recurra.data.survey import Column, Survey

_SAMPLE = 200
_MOST_TAGS = 100


def propose(survey: Survey) -> dict[str, Any] | None:
    if survey.format_target == "tags":
        return {"input": survey.format_input, "target": survey.format_target}
    return _of_lists(survey) or _of_rows(survey)


def _of_lists(survey: Survey) -> dict[str, Any] | None:
    """Two columns of equally long lists, of which one has words, and the other few values."""
    lists = {
        column.name: rows
        for column in survey.columns
        if None not in (rows := list(map(listed, column.cells[:_SAMPLE])))
    }
    if (
        len(lists) != 2
        or len({tuple(len(row or ()) for row in each) for each in lists.values()}) > 1
    ):
        return None
    values = {name: {str(x) for row in rows for x in row or ()} for name, rows in lists.items()}
    target, given = sorted(values, key=lambda name: len(values[name]))
    has_words = any(column.content == "words" for column in survey.columns if column.name in lists)
    is_tags = has_words and len(values[target]) <= _MOST_TAGS
    return {"input": [given], "target": target} if is_tags else None


def _of_rows(survey: Survey) -> dict[str, Any] | None:
    """A row a step, with readings and one column of words that changes within a series."""
    series = survey.series()
    varying = [
        column
        for column in survey.columns
        if not (column.is_id or column.is_time or (series and column.is_constant_within(series)))
    ]
    inputs = [column.name for column in varying if column.content == "number"]
    tags = [column for column in varying if _comes_in_runs(column)]
    time = next((column for column in survey.columns if column.is_time), None)
    if len(tags) != 1 or len(inputs) + 1 != len(varying) or not inputs or not (series or time):
        return None
    joining = {
        key: column.name for key, column in {"series": series, "time": time}.items() if column
    }
    return {"input": inputs, "target": tags[0].name} | joining


def _comes_in_runs(column: Column) -> bool:
    if column.content != "words" or not column.values or not 1 < column.distinct <= _MOST_TAGS:
        return False
    return 3 * sum(map(str.__ne__, column.values, column.values[1:])) < len(column.values)
