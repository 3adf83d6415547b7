"""A translator's answer, for a person."""

from typing import Any


def summarise(prediction: dict[str, Any]) -> dict[str, str]:
    return {"text": prediction["text"]}
