"""Predicted numbers, for a person."""

from typing import Any

import numpy as np


def summarise(prediction: dict[str, Any]) -> dict[str, str]:
    return {"prediction": ", ".join(f"{value:.7g}" for value in np.ravel(prediction["prediction"]))}
