"""How far a speaker's sounds lie from the recordings."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from recurra.data.examples import Example
from recurra.media.sound import size_of

_BANDS = 40
_DECIBELS = 10 / np.log(10)


def score(examples: Sequence[Example], predictions: Sequence[dict[str, Any]]) -> dict[str, float]:
    pairs = zip(examples, predictions, strict=True)
    distances = [_distance(example.target, row["sound_bytes"]) for example, row in pairs]
    return {
        "spectral_distance": float(np.mean(distances)),
        "ended": float(np.mean([row["has_ended"] for row in predictions])),
    }


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    if scores["ended"] >= 0.9:
        return []
    return [
        f"The model stops by itself in only {scores['ended']:.0%} of the validation records, and "
        "is cut off in the rest. Trim the recordings' silence, add data, or train for longer."
    ]


@lru_cache(4096)  # A comparison of two versions scores each pair many times.
def _distance(recorded: bytes, said: bytes) -> float:
    """The mean difference in dB between log-mel frames, once time is warped to suit (DTW)."""
    frames = _analysis(min(size_of(recorded)[1], size_of(said)[1]))
    costs = cdist(frames(recorded), frames(said), "cityblock") * _DECIBELS / _BANDS
    totals = np.cumsum(costs[0]) + costs[0, 0]
    for row in costs[1:]:
        # A diagonal move counts twice, so that every path has the same weight.
        entered = np.minimum(totals + row, np.append(np.inf, totals[:-1]) + 2 * row)
        passed = np.cumsum(row)
        totals = np.minimum.accumulate(entered - passed) + passed
    return float(totals[-1] / sum(costs.shape))


@lru_cache
def _analysis(rate: int) -> Callable[[bytes], np.ndarray]:
    from recurra.data.features.sound import SoundFeature  # Only now, as it loads TensorFlow.

    feature = SoundFeature({"rate": rate, "mean": [0] * _BANDS, "scale": 1})
    return lambda wav: feature.frames([wav])[0]
