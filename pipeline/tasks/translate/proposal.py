"""The data keys of a `translate` job, from a look at its file."""

from typing import Any

from recurra.data.survey import Survey
from recurra.pipeline.tasks import Undecided


def propose(survey: Survey) -> dict[str, Any] | None:
    """Two columns, of which the second is a text that seldom recurs."""
    if survey.format == "parallel":  # Only the user's choice of file tells the direction.
        source_name = survey.named_column
        others = [column.name for column in survey.columns if column.name != source_name]
        target_name = others[0] if len(others) == 1 else Undecided(others)
        return {"input": [source_name] if source_name else Undecided(others), "target": target_name}
    columns = [column for column in survey.columns if not column.is_id]
    if len(columns) != 2 or survey.format_target:
        return None
    source, target = columns
    is_written = target.is_text and target.values and 2 * target.distinct > len(target.cells)
    if not is_written or source.medium or not (source.is_text or source.content == "readings"):
        return None
    return {"input": [source.name], "target": target.name}
