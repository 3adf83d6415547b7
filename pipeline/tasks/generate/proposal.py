"""The data keys of a `generate` job, from a look at its file."""

import statistics
from typing import Any

from recurra.data.survey import Survey

_WORDS_IN_A_NAME = 3


def propose(survey: Survey) -> dict[str, Any] | None:
    columns = [column for column in survey.columns if not column.is_id]
    if len(columns) == 1 and columns[0].is_music:
        return {"input": [columns[0].name]}
    if len(columns) != 1 or columns[0].content != "words" or columns[0].values is None:
        return None
    if not survey.format_input:
        return {"input": [columns[0].name]}
    is_a_list = statistics.mean(len(line.split()) for line in columns[0].values) <= _WORDS_IN_A_NAME
    return {"input": survey.format_input, "format": "text" if is_a_list else "passages"}
