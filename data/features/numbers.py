"""Numbers: one or more channels at each step, NaN where missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.errors import InputError

# In standard deviations. It keeps a wild reading from overflowing, long after gates saturate.
_CLIP = 50.0


class NumbersFeature:
    """Each step becomes its standardised values, their changes, and flags for what is missing."""

    def __init__(self, names: Sequence[str], sequences: Sequence[np.ndarray]) -> None:
        self.size = len(names)
        self.signature = {
            "values": tf.TensorSpec([None, None, self.size], tf.float32),
            "length": tf.TensorSpec([None], tf.int32),
        }
        self.resources: list[Any] = []
        self.settings: dict[str, Any] = {}
        self._names = names
        readings = np.concatenate(sequences)
        self._mean, self._scale = _mean_and_scale(readings)
        _, self._change_scale = _mean_and_scale(
            np.concatenate([np.diff(sequence / self._scale, axis=0) for sequence in sequences])
        )
        # A flag that was never raised in training would feed untrained weights.
        self._flags_gaps = bool(np.isnan(readings).any())
        self.step = tf.TensorSpec([(2 + self._flags_gaps) * self.size], tf.float32)

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        values, length = raw["values"], raw["length"]
        B, T = tf.shape(values)[0], tf.shape(values)[1]
        fits = tf.reduce_all((length >= 0) & (length <= T))
        with tf.control_dependencies(
            [tf.Assert(fits, ["length must be from 0 to the steps sent"])]
        ):
            values = tf.pad(values, [[0, 0], [0, tf.maximum(0, 1 - T)], [0, 0]])
        mask = tf.sequence_mask(tf.reshape(length, [B]), tf.maximum(T, 1))
        inside = mask[..., None]
        known = inside & tf.math.is_finite(values)
        level = tf.where(known, (values - self._mean) / self._scale, 0.0)
        level = tf.clip_by_value(level, -_CLIP, _CLIP)
        both_known = known & _previous(known)
        change = tf.where(both_known, (level - _previous(level)) / self._change_scale, 0.0)
        # A change is heavy-tailed where a signal jumps, and asinh is linear only near zero.
        parts = [level, tf.asinh(change)]
        if self._flags_gaps:
            parts.append(tf.cast(inside & ~known, tf.float32))
        return tf.concat(parts, axis=-1), mask

    def describe(self, examples: Sequence[Example]) -> dict[str, pa.ListArray]:
        offsets = np.cumsum([0, *(len(example.input) for example in examples)])
        channels = np.concatenate([example.input for example in examples]).T
        return {
            name: pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pa.array(channel))
            for name, channel in zip(self._names, channels, strict=True)
        }


def fit(examples: Sequence[Example], columns: Columns) -> NumbersFeature:
    sequences = [example.input for example in examples]
    if all(np.isnan(sequence).all() for sequence in sequences):
        raise InputError("Every training value is missing. Check data.input.")
    names, channels = columns.input or [], sequences[0].shape[1]
    if len(names) != channels:
        names = [f"channel {number}" for number in range(1, channels + 1)]
    return NumbersFeature(names, sequences)


def _mean_and_scale(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each channel's known values. The scale is 1 where they are constant or absent."""
    known = ~np.isnan(readings)
    count = np.maximum(known.sum(axis=0), 1)
    mean = np.sum(readings, axis=0, where=known, dtype=np.float64) / count
    scale = np.sqrt(np.sum((readings - mean) ** 2, axis=0, where=known) / count).astype(np.float32)
    return mean.astype(np.float32), np.where(scale > 0, scale, np.float32(1))


def _previous(steps: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.zeros_like(steps[:, :1]), steps[:, :-1]], axis=1)
