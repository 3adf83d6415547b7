"""A forecast, for a person: a row for each step and target."""

from typing import Any

import numpy as np


def rows(prediction: dict[str, Any], legend: dict[str, Any]) -> list[dict[str, Any]]:
    shape = legend["horizon"], len(legend["targets"])
    points = np.reshape(prediction["forecast"], shape).tolist()
    quantiles = np.reshape(prediction["quantiles"], (*shape, -1)).tolist()
    names = [f"p{100 * level:.10g}" for level in prediction["levels"]]
    return [
        ({"series": prediction["series"]} if "series" in prediction else {})
        | ({"time": prediction["time"][step]} if "time" in prediction else {})
        | {"step": step + 1, "target": target, "forecast": points[step][number]}
        | dict(zip(names, quantiles[step][number], strict=True))
        for number, target in enumerate(legend["targets"])
        for step in range(legend["horizon"])
    ]
