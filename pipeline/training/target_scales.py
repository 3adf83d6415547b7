"""Numeric targets are learnt standardised, and served in their own units."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf


class TargetScales(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray  # Exactly 0 for a constant channel, which is then served as that constant.

    @classmethod
    def of(cls, targets: np.ndarray, earlier: Mapping[str, Any] | None) -> Self:
        """From [rows, channels]. An earlier model's are kept, for each channel that varied then."""
        values = np.ma.masked_invalid(targets)
        scale = values.std(axis=0) * (np.ma.ptp(values, axis=0) > 0)
        found = {"mean": values.mean(axis=0).filled(0), "scale": scale.filled(0)}
        if earlier:
            found = {k: np.where(earlier["scale"], earlier[k], now) for k, now in found.items()}
        return cls(**found)

    @property
    def state(self) -> dict[str, Any]:
        return {key: vector.tolist() for key, vector in self._asdict().items()}

    def encoded(self, target: np.ndarray) -> np.ndarray:
        return ((target - self.mean) / np.where(self.scale, self.scale, 1)).astype(np.float32)

    def decoded(self, values: tf.Tensor) -> tf.Tensor:
        """In 64 bits, as a target can vary in digits that float32 does not have."""
        return tf.cast(values, tf.float64) * self.scale + self.mean
