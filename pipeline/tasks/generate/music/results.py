"""How likely a model finds music that it has not heard."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import entr

from recurra.data.examples import Example


def score(predictions: Sequence[dict[str, Any]]) -> dict[str, float]:
    """In nats a step, summed over the keys. As in Bai et al. (2018), a first step is not scored."""
    nats = -math.fsum(row["log_probability"] for row in predictions)
    return {"cross_entropy": nats / max(1, sum(int(row["steps"]) for row in predictions))}


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    shares = np.concatenate([example.input for example in validation]).mean(axis=0)
    nats = float((entr(shares) + entr(1 - shares)).sum())
    if scores["cross_entropy"] < nats or not nats:
        return []
    return [
        f"The model needs {scores['cross_entropy']:.3g} nats a step on validation, and the keys' "
        f"frequencies alone need {nats:.3g}. Add music, or train for longer."
    ]
