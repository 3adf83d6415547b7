"""Numbers: one or more channels at each step, NaN where missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features import Chunk
from recurra.errors import InputError

_LINEAR_DEVIATIONS = 10.0
_WILD_RANGES = 10  # A reading is wild this many times the usual range beyond that range.
_FLOAT32_RESOLVES = 1e-5  # Of a value, with two digits to spare.
_TOO_LARGE = "A value is infinite or beyond 3e38. Send NaN if it is missing"


class NumbersFeature:
    """Each step becomes its standardised values, their changes, and flags for what is missing."""

    def __init__(
        self, names: Sequence[str], state: dict[str, Any], with_changes: bool = True
    ) -> None:
        """Without the changes, a step's encoding depends on no other step."""
        self.state = state
        self._with_changes = with_changes
        self.size = len(names)
        self.resources: list[Any] = []
        self.settings: dict[str, Any] = {}
        mean, scale, change_scale = (np.array(state[k]) for k in ("mean", "scale", "change_scale"))
        # Epoch seconds and map coordinates vary in digits that float32 does not have.
        is_fine = np.minimum(scale, change_scale) < _FLOAT32_RESOLVES * np.abs(mean)
        dtype = np.float64 if is_fine.any() else np.float32
        self._mean, self._scale, self._change_scale = np.array([mean, scale, change_scale], dtype)
        self.signature = {
            "values": tf.TensorSpec([None, None, self.size], dtype),
            "length": tf.TensorSpec([None], tf.int32),
        }
        # A flag that was never raised in training would feed untrained weights.
        self._flags_gaps = state["has_gaps"]
        self.step = tf.TensorSpec([(1 + with_changes + self._flags_gaps) * self.size], tf.float32)
        self._pieces = 3 if is_fine.any() else 1  # Three float32 add up to any float64's digits.
        self.carry_size = (1 + self._pieces) * self.size

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        values, mask = checked_values(raw)
        nothing = tf.zeros_like(values[:, :1]) + np.nan
        return self._steps(values, tf.concat([nothing, values[:, :-1]], axis=1), mask), mask

    def encode_next(self, raw: dict[str, tf.Tensor], carry: tf.Tensor) -> Chunk:
        """Carries the last raw values, for the next change."""
        values, mask = checked_values(raw)
        joined = tf.concat([from_carry(carry, self._pieces, values.dtype)[:, None], values], 1)
        last = tf.gather(joined, tf.reduce_sum(tf.cast(mask, tf.int32), axis=1), batch_dims=1)
        return Chunk(
            self._steps(values, joined[:, :-1], mask), mask, mask, to_carry(last, self._pieces)
        )

    def _steps(self, values: tf.Tensor, previous: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        inside = mask[..., None]
        known = inside & tf.math.is_finite(values)
        level = _scaled(values - self._mean, self._scale, known)
        # asinh is linear near zero and logarithmic far from it. A change is heavy-tailed where a
        # signal jumps, and a wild level should not swamp the rest.
        near = tf.clip_by_value(level, -_LINEAR_DEVIATIONS, _LINEAR_DEVIATIONS)
        parts = [near + tf.asinh(level - near)]
        if self._with_changes:
            both_known = known & tf.math.is_finite(previous)
            parts.append(tf.asinh(_scaled(values - previous, self._change_scale, both_known)))
        if self._flags_gaps:
            parts.append(tf.cast(inside & ~known, tf.float32))
        return tf.concat(parts, axis=-1)


def fit(
    examples: Sequence[Example],
    columns: Columns,
    earlier: dict[str, Any] | None = None,
    with_changes: bool = True,
) -> NumbersFeature:
    """Earlier scales are kept, as the weights were learnt in their units."""
    sequences = [example.input for example in examples]
    if all(np.isnan(sequence).all() for sequence in sequences):
        raise InputError("Every training value is missing. Check data.input.")
    names = channel_names(columns.input or [], sequences[0].shape[1], "channel")
    return NumbersFeature(names, earlier or scales_of(sequences), with_changes)


def describe(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    names = channel_names(columns.input or [], examples[0].input.shape[1], "channel")
    return by_channel([example.input for example in examples], names)


def scales_of(sequences: Sequence[np.ndarray]) -> dict[str, Any]:
    readings = np.concatenate(sequences)
    mean, deviation = mean_and_deviation(readings)
    changes = np.concatenate([np.diff(sequence, axis=0) for sequence in sequences])
    usual_change = np.hypot(*mean_and_deviation(changes))
    scale = np.where(deviation > 0, deviation, 1)
    return {
        "mean": mean.tolist(),
        "scale": scale.tolist(),
        "change_scale": np.where(usual_change > 0, usual_change, scale).tolist(),
        "has_gaps": bool(np.isnan(readings).any()),
    }


def channel_names(columns: Sequence[str], channels: int, stem: str) -> Sequence[str]:
    return columns if len(columns) == channels else [f"{stem} {n + 1}" for n in range(channels)]


def by_channel(sequences: Sequence[np.ndarray], names: Sequence[str]) -> dict[str, pa.ListArray]:
    offsets = pa.array(np.cumsum([0, *map(len, sequences)]), pa.int32())
    return {
        name: pa.ListArray.from_arrays(offsets, pa.array(channel))
        for name, channel in zip(names, np.concatenate(sequences).T, strict=True)
    }


def mean_and_deviation(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each channel, without its missing values and wild ones, such as a sensor's 999999."""
    moments = []
    for channel in readings.T:
        known = channel[~np.isnan(channel)]
        known = known if known.size else np.zeros(1)
        low, high = np.percentile(known, [1, 99])
        if margin := _WILD_RANGES * (high - low):
            known = known[(known > low - margin) & (known < high + margin)]
        moments.append((known.mean(), known.std() if np.ptp(known) else 0))
    mean, deviation = np.transpose(moments)
    return mean, deviation


def _scaled(values: tf.Tensor, scale: np.ndarray, known: tf.Tensor) -> tf.Tensor:
    """In float32, always finite, and zero where not known."""
    return tf.where(known, tf.clip_by_value(tf.cast(values / scale, tf.float32), -1e9, 1e9), 0.0)


def checked_values(raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    """At least one step of values, and their mask. Stock TF Serving checks nothing for us."""
    values, length = raw["values"], raw["length"]
    B, T = tf.shape(values)[0], tf.shape(values)[1]
    fits = tf.reduce_all((length >= 0) & (length <= T))
    with tf.control_dependencies([tf.Assert(fits, ["length must be from 0 to the steps sent"])]):
        values = tf.pad(values, [[0, 0], [0, tf.maximum(0, 1 - T)], [0, 0]])
    mask = tf.sequence_mask(tf.reshape(length, [B]), tf.maximum(T, 1))
    too_large = mask[..., None] & (tf.abs(values) > float(tf.float32.max))
    with tf.control_dependencies([tf.Assert(~tf.reduce_any(too_large), [_TOO_LARGE])]):
        return tf.identity(values), mask


def to_carry(values: tf.Tensor, pieces: int) -> tf.Tensor:
    """Flags for which of `values` [B, C] are known, then float32 pieces that add up to those."""
    known = tf.math.is_finite(values)
    parts, rest = [tf.cast(known, tf.float32)], tf.where(known, values, tf.zeros_like(values))
    for _ in range(pieces):
        parts.append(tf.cast(rest, tf.float32))
        rest -= tf.cast(parts[-1], rest.dtype)
    return tf.concat(parts, axis=1)


def from_carry(carry: tf.Tensor, pieces: int, dtype: tf.DType) -> tf.Tensor:
    known, *parts = tf.split(tf.cast(carry, dtype), 1 + pieces, axis=1)
    return tf.where(known > 0, tf.add_n(parts), tf.constant(np.nan, dtype))
