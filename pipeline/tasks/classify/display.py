"""A classifier's answer, for a person."""

from typing import Any


def summarise(prediction: dict[str, Any]) -> dict[str, str]:
    return {"label": prediction["label"], "probability": f"{max(prediction['probabilities']):.3f}"}
