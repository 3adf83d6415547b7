"""A causal model's states as one vector a row, which a client sends back with its next steps.

TF Serving has no default inputs, so a vector of zeros, of any length, stands for the start.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

_STAMPS = 999_983  # Six digits, which survive float32 and any way of printing it.


class StateVector:
    """It ends in a stamp of the weights, as another version's state would give wrong answers."""

    spec = tf.TensorSpec([None, None], tf.float32)

    def __init__(self, sizes: Sequence[int], weights: Sequence[np.ndarray]) -> None:
        self._sizes = list(sizes)
        self._stamp = 1.0 + zlib.crc32(b"".join(map(np.ndarray.tobytes, weights))) % _STAMPS

    def pack(self, states: Sequence[tf.Tensor]) -> tf.Tensor:
        return tf.concat([*states, tf.fill([tf.shape(states[0])[0], 1], self._stamp)], axis=1)

    def unpack(self, vector: tf.Tensor, first_states: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        size = sum(self._sizes) + 1
        is_new = tf.reduce_all(vector == 0, axis=1)
        vector = tf.pad(vector, [[0, 0], [0, tf.maximum(0, size - tf.shape(vector)[1])]])
        is_ours = (
            (vector[:, size - 1] == self._stamp)
            & tf.reduce_all(vector[:, size:] == 0, axis=1)
            & tf.reduce_all(tf.math.is_finite(vector), axis=1)
        )
        remedy = "state must be [0], to start, or whole as this version of the model returned it"
        with tf.control_dependencies([tf.Assert(tf.reduce_all(is_new | is_ours), [remedy])]):
            states = tf.split(vector[:, : size - 1], self._sizes, axis=1)
        pairs = zip(first_states, states, strict=True)
        return [tf.where(is_new[:, None], first, state) for first, state in pairs]
