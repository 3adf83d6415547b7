"""A classifier's answer, for a person."""

from typing import Any


def summarise(prediction: dict[str, Any]) -> dict[str, str]:
    if "labels" in prediction:
        return {"labels": ", ".join(prediction["labels"])}
    return {"label": prediction["label"], "probability": f"{max(prediction['probabilities']):.3f}"}
