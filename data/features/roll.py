"""Music: a step is which of the piano's keys are down."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features.media import MediaFeature, masked, measures, with_length
from recurra.data.store import Examples
from recurra.media.music import KEYS, LOWEST


class RollFeature(MediaFeature):
    def __init__(self) -> None:
        super().__init__(
            with_length("roll", [KEYS], tf.uint8), tf.TensorSpec([KEYS], tf.float32), {}
        )

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        return masked(tf.cast(raw["roll"] > 0, tf.float32), raw["length"])


def fit(examples: Examples, columns: Columns, earlier: dict[str, Any] | None) -> RollFeature:
    return RollFeature()


def describe(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    return measures(examples, _summary, ["steps", "keys down at a step", "mean pitch"])


def _summary(roll: np.ndarray) -> tuple[float, float, float]:
    keys = np.nonzero(roll)[1]
    return len(roll), len(keys) / max(1, len(roll)), LOWEST + keys.mean() if len(keys) else np.nan
