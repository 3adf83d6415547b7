"""The two kinds of output: how each is learnt, and what a client gets."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from recurra.pipeline.training.target_scales import TargetScales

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

    def __init__(self, targets: Sequence[np.ndarray], scales: TargetScales) -> None:
        self._scales = scales
        # Not each row's own count, or a value in a short row would weigh more than the rest.
        self._values_in_a_row = np.isfinite(np.concatenate(targets)).sum() / len(targets)

    def encoded(self, target: np.ndarray) -> np.ndarray:
        return self._scales.encoded(target)

    def scores(self, values: tf.Tensor, target: tf.Tensor) -> Named:
        target, counts = _counted(target)
        squares = tf.reduce_sum(counts * tf.square(values - target), [1, 2])
        return {"loss": squares / self._values_in_a_row}

    def decoded(self, values: tf.Tensor) -> Named:
        return {"outputs": self._scales.decoded(values)}


def _counted(target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The target without NaN, which would reach the gradients, and 1 where it counts."""
    is_unused = tf.math.is_nan(target)
    return tf.where(is_unused, 0.0, target), tf.cast(~is_unused, tf.float32)
