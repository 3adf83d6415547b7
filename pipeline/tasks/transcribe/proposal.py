"""The data keys of a `transcribe` job, from a look at its file."""

from typing import Any

from recurra.data.survey import Survey


def propose(survey: Survey) -> dict[str, Any] | None:
    """Sounds or images, with one column of texts that seldom recur."""
    media = [column for column in survey.columns if column.medium in ("sound", "image")]
    texts = [
        column
        for column in survey.columns
        if column.is_text or column.name == survey.format_target == "text"
    ]
    if len(media) != 1 or len(texts) != 1:
        return None
    return {"input": [media[0].name], "target": texts[0].name}
