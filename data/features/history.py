"""A time series with its covariates. Its targets stay as they are, to be scaled by each window."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import SeriesColumns
from recurra.data.examples import Example
from recurra.data.features import Chunk, input_names, static
from recurra.data.features.numbers import (
    by_channel,
    channel_names,
    checked_values,
    mean_and_deviation,
)
from recurra.data.frequency import Frequency
from recurra.data.timelines.history import FIXED_INPUTS

Named = dict[str, tf.Tensor]


class HistoryFeature:
    """A step is float64: its targets, and each covariate's standardised value or category's id."""

    def __init__(self, columns: SeriesColumns, targets: int, state: dict[str, Any]) -> None:
        self.state, self.size, self.carry_size = state, targets, 0
        self.resources: list[Any] = []
        self.settings: dict[str, Any] = {}
        self.frequency = Frequency.parse(columns.frequency) if columns.frequency else None
        self.past = len(columns.past_names())
        # For each covariate, how many categories it has, or 0 for a number.
        self.categories = [len(s) if isinstance(s, list) else 0 for s in state["covariates"]]
        self._horizon = columns.horizon
        self._static = [static.column_of(each) for each in state["static"]]
        self.static_width = sum(map(static.width_of, self._static))

        covariates = columns.covariates()
        futures = [f"{name} future" for name in covariates[self.past :]]
        names = input_names([*covariates, *futures, *(columns.static or [])], "input", FIXED_INPUTS)
        ends = len(covariates), len(covariates) + len(futures)
        self._names = names[: ends[0]], names[ends[0] : ends[1]], names[ends[1] :]
        self.signature = self._signature()
        self.step = tf.TensorSpec([targets + len(covariates)], tf.float64)

    def encode(self, raw: Named) -> tuple[tf.Tensor, tf.Tensor]:
        values, mask = checked_values(raw)
        pairs = zip(self._names[0], self.state["covariates"], strict=True)
        covariates = [_encoded(along(raw, name, mask), state)[..., None] for name, state in pairs]
        return tf.concat([values, *covariates], axis=2), mask

    def encode_next(self, raw: Named, carry: tf.Tensor) -> Chunk:
        """No step depends on another."""
        steps, mask = self.encode(raw)
        return Chunk(steps, mask, mask, carry)

    def future(self, raw: Named) -> tf.Tensor:
        """[B, H, known covariates]."""
        pairs = zip(self._names[1], self.state["covariates"][self.past :], strict=True)
        none = tf.zeros([tf.shape(raw["length"])[0], self._horizon, 0], tf.float64)
        return tf.concat([none, *(_encoded(raw[n], state)[..., None] for n, state in pairs)], 2)

    def static(self, raw: Named) -> tf.Tensor:
        """[B, static_width]."""
        pairs = zip(self._static, self._names[2], strict=True)
        none = tf.zeros([tf.shape(raw["length"])[0], 0])
        return tf.concat([none, *(static.encoded(column, raw[n]) for column, n in pairs)], axis=1)

    def static_of(self, examples: Sequence[Example]) -> tf.Tensor:
        values = zip(*(example.static for example in examples), strict=True)
        raw = {
            name: tf.constant(column, self.signature[name].dtype)
            for name, column in zip(self._names[2], values, strict=True)
        }
        return self.static(raw | {"length": tf.zeros(len(examples))})

    def _signature(self) -> dict[str, tf.TensorSpec]:
        specs = {
            "values": tf.TensorSpec([None, None, self.size], tf.float64),
            "length": tf.TensorSpec([None], tf.int32),
        }
        if self.frequency:
            specs["time"] = tf.TensorSpec([None, None], tf.float64)
        if self.frequency and self.frequency.has_dates:
            specs["utc_offset"] = tf.TensorSpec([None], tf.float64)
        covariates = self.state["covariates"]
        states = covariates, covariates[self.past :], self.state["static"]
        shapes = [None, None], [None, self._horizon], [None]
        for names, fitted, shape in zip(self._names, states, shapes, strict=True):
            for name, state in zip(names, fitted, strict=True):
                dtype = tf.string if isinstance(state, list) else tf.float64
                specs[name] = tf.TensorSpec(shape, dtype)
        return specs


def fit(
    examples: Sequence[Example], columns: SeriesColumns, earlier: dict[str, Any] | None = None
) -> HistoryFeature:
    _, *covariates = zip(*(example.input for example in examples), strict=True)
    values = zip(*(example.static for example in examples), strict=True)
    state = {
        "covariates": [_fit(np.concatenate(each)) for each in covariates],
        "static": list(map(static.fit_column, values)),
    }
    return HistoryFeature(columns, examples[0].channels or 1, earlier or state)


def describe(examples: Sequence[Example], columns: SeriesColumns) -> dict[str, pa.ListArray]:
    targets, *covariates = zip(*(example.input for example in examples), strict=True)
    described = by_channel(targets, target_names(columns, targets[0].shape[1]))
    for name, steps in zip(columns.covariates(), covariates, strict=True):
        filled = [each[each != ""] if each.dtype == object else each for each in steps]
        described |= by_channel([each[:, None] for each in filled], [name])
        if columns.is_category(name):  # Which may be blank throughout.
            described[name] = described[name].cast(pa.list_(pa.string()))
    return described


def target_names(columns: SeriesColumns, count: int) -> Sequence[str]:
    named = columns.target_names() if columns.layout == "long" else ["value"]
    return channel_names(named, count, "channel")


def along(raw: Named, name: str, mask: tf.Tensor) -> tf.Tensor:
    """An input with a value for each step, as wide as `mask`."""
    given, steps = raw[name], tf.shape(raw["values"])[1]
    fits = tf.Assert(tf.shape(given)[1] == steps, [f"{name} must have as many steps as values"])
    with tf.control_dependencies([fits]):
        rest = tf.zeros([tf.shape(mask)[0], tf.shape(mask)[1] - steps], given.dtype)
        return tf.concat([given, rest], axis=1)


def _fit(values: np.ndarray) -> Any:
    if values.dtype == object:
        counts = Counter(values[values != ""].tolist()).most_common(static.MOST_CATEGORIES)
        return [category for category, _ in counts] or ["?"]
    mean, deviation = mean_and_deviation(values[:, None])
    return {"mean": float(mean[0]), "scale": float(deviation[0] or 1)}


def _encoded(given: tf.Tensor, state: Any) -> tf.Tensor:
    """NaN where it is blank, or a category that training lacks."""
    blank = tf.constant(np.nan, tf.float64)
    if not isinstance(state, list):
        return tf.where(tf.math.is_finite(given), (given - state["mean"]) / state["scale"], blank)
    distinct, places = tf.unique(tf.reshape(given, [-1]))
    matches = static.encoded(state, distinct)
    ids = tf.where(tf.reduce_any(matches > 0, 1), tf.cast(tf.argmax(matches, 1), tf.float64), blank)
    return tf.reshape(tf.gather(ids, places), tf.shape(given))
