"""Batches for truncated backpropagation: each row goes on where that of the last batch ended."""

import math

import numpy as np
import tensorflow as tf

from recurra.data.batching import Batches, with_options
from recurra.data.features.written import BOUNDARY

# A served model starts from its first state, so it must also have learnt to.
_STEPS_BETWEEN_STARTS = 2000


def track_batches(ids: np.ndarray, rows: int, window: int, seed: int) -> Batches:
    """Rows that go round `ids` from evenly spaced places, and have each next id as their target.

    A batch also has each row's `track`, and `is_new` where it starts afresh.
    """
    text, track = tf.constant(ids, tf.int32), tf.range(rows, dtype=tf.int64)

    def batch(step: tf.Tensor) -> dict[str, tf.Tensor]:
        starts = track * (len(ids) // rows) + step * window
        taken = tf.gather(text, (starts[:, None] + np.arange(window + 1)) % len(ids))
        lots = tf.random.stateless_uniform([rows], tf.stack([seed, step]))
        is_new = (lots < window / _STEPS_BETWEEN_STARTS) | (step == 0)
        return {
            "steps": tf.where(is_new[:, None] & (tf.range(window) == 0), BOUNDARY, taken[:, :-1]),
            "mask": tf.ones([rows, window], tf.bool),
            "target": tf.cast(taken[:, 1:, None], tf.float32),
            "weight": tf.ones([rows]),
            "track": track,
            "is_new": is_new,
        }

    def from_step(step: int) -> tf.data.Dataset:
        return with_options(tf.data.Dataset.counter(step).map(batch))

    return Batches(from_step, math.ceil(len(ids) / (rows * window)), rows)
