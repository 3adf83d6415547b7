"""The two kinds of output: how each is learnt, and what a client gets."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

Named = dict[str, tf.Tensor]


class Bits:
    """The network gives logits. The loss is a sequence's cross-entropy in bits, as in the paper."""

    def encoded(self, target: np.ndarray) -> np.ndarray:
        return target.astype(np.float32)

    def scores(self, logits: tf.Tensor, target: tf.Tensor) -> Named:
        target, counts = _counted(target)
        nats = tf.nn.sigmoid_cross_entropy_with_logits(target, logits)
        wrong = tf.abs(tf.cast(logits > 0, tf.float32) - target)
        return {
            "loss": tf.reduce_sum(counts * nats, [1, 2]) / math.log(2),
            "bit_errors": tf.reduce_sum(counts * wrong, [1, 2]),
        }

    def decoded(self, logits: tf.Tensor) -> Named:
        return {"outputs": tf.cast(logits > 0, tf.int32), "probabilities": tf.sigmoid(logits)}


class Numbers:
    """The network gives standardised values. The loss is their mean squared error."""

    def __init__(self, targets: Sequence[np.ndarray], scales: Mapping[str, Any]) -> None:
        self._mean, self._scale = np.array(scales["mean"]), np.array(scales["scale"])
        # Not each row's own count, or a value in a short row would weigh more than the rest.
        self._values_in_a_row = np.isfinite(np.concatenate(targets)).sum() / len(targets)

    def encoded(self, target: np.ndarray) -> np.ndarray:
        return ((target - self._mean) / np.where(self._scale, self._scale, 1)).astype(np.float32)

    def scores(self, values: tf.Tensor, target: tf.Tensor) -> Named:
        target, counts = _counted(target)
        squares = tf.reduce_sum(counts * tf.square(values - target), [1, 2])
        return {"loss": squares / self._values_in_a_row}

    def decoded(self, values: tf.Tensor) -> Named:
        """In 64 bits, as a target can vary in digits that float32 does not have."""
        return {"outputs": tf.cast(values, tf.float64) * self._scale + self._mean}


def scales_of(targets: Sequence[np.ndarray], earlier: Mapping[str, Any] | None) -> dict[str, Any]:
    """An earlier model's scales are kept, for each channel that varied then."""
    values = np.ma.masked_invalid(np.concatenate(targets))
    # Exactly 0 for a constant channel, which is then served as that constant.
    scale = values.std(axis=0) * (np.ma.ptp(values, axis=0) > 0)
    scales = {"mean": values.mean(axis=0).filled(0), "scale": scale.filled(0)}
    if earlier:
        scales = {k: np.where(earlier["scale"], earlier[k], now) for k, now in scales.items()}
    return {key: vector.tolist() for key, vector in scales.items()}


def _counted(target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The target without NaN, which would reach the gradients, and 1 where it counts."""
    is_unused = tf.math.is_nan(target)
    return tf.where(is_unused, 0.0, target), tf.cast(~is_unused, tf.float32)
