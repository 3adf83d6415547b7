"""From a request's rows, in any order and with any absent, to the window that ends at the last."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from recurra.data.features.history import HistoryFeature, along
from recurra.data.features.numbers import from_carry, to_carry
from recurra.data.frequency import LEEWAY, nearest
from recurra.serving.export import Named, checked
from recurra.serving.state import StateVector

_PIECES = 3  # Of float32, which add up to a float64.
_LATEST_DATE = 2.5e11  # In the year 9892. A later one is in milliseconds.


class Window(NamedTuple):
    steps: tf.Tensor  # [B, W, D], NaN where blank.
    time: tf.Tensor  # [B], of the last step. It and the offset are NaN where none was sent.
    offset: tf.Tensor


class Grid:
    def __init__(self, feature: HistoryFeature, size: int, absent_is_zero: bool) -> None:
        self._feature, self._size, self._absent_is_zero = feature, size, absent_is_zero
        self._values = size * feature.step.shape[0] + 2

    def state_vector(self, weights: list[np.ndarray]) -> StateVector:
        """A stream keeps its window, as each new step changes how all of it is scaled."""
        return StateVector([(1 + _PIECES) * self._values], weights)

    def packed(self, window: Window) -> tf.Tensor:
        steps = tf.reshape(window.steps, [-1, self._values - 2])
        return to_carry(
            tf.concat([steps, window.time[:, None], window.offset[:, None]], 1), _PIECES
        )

    def unpacked(self, carry: tf.Tensor) -> Window:
        """Zeros stand for an empty window."""
        values = from_carry(carry, _PIECES, tf.float64)
        shape = [-1, self._size, self._feature.step.shape[0]]
        return Window(tf.reshape(values[:, :-2], shape), values[:, -2], values[:, -1])

    def nothing(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.zeros([rows, (1 + _PIECES) * self._values])

    def extended(self, earlier: Window | None, raw: Named) -> Window:
        steps, mask = self._feature.encode(raw)
        B, W, K = tf.shape(steps)[0], self._size, self._feature.size
        blank = tf.zeros([B], tf.float64) + np.nan
        if earlier is None:
            earlier = Window(tf.zeros([B, W, steps.shape[2]], tf.float64) + np.nan, blank, blank)
        offset = raw.get("utc_offset", blank)
        offset = tf.where(tf.math.is_finite(offset), offset, earlier.offset)
        gaps, time = tf.ones_like(mask, tf.float64), blank
        if self._feature.frequency:
            order, gaps, time = self._in_time(along(raw, "time", mask), mask, earlier.time, offset)
            steps = tf.gather(steps, order, batch_dims=1)

        places = tf.cumsum(tf.concat([tf.ones([B, W], tf.float64), gaps], axis=1), axis=1)
        last = tf.gather(places, W - 1 + raw["length"], batch_dims=1)
        wanted = last[:, None] + np.arange(1.0 - W, 1)
        latest = tf.searchsorted(places, wanted, "right") - 1
        is_there = (tf.gather(places, latest, batch_dims=1) == wanted)[..., None]
        found = tf.gather(tf.concat([earlier.steps, steps], axis=1), latest, batch_dims=1)
        absent = tf.constant(np.nan, tf.float64)
        if self._absent_is_zero:  # Its covariates stay as they last were.
            absent = tf.concat([tf.zeros_like(found[..., :K]), found[..., K:]], axis=2)
        window = tf.ensure_shape(tf.where(is_there, found, absent), [None, W, steps.shape[2]])
        has_reading = tf.reduce_any(tf.math.is_finite(window[..., :K]), axis=[1, 2])
        rule = f"A forecast needs at least one reading in the last {W:,} steps"
        return Window(checked(window, has_reading, rule), time, offset)

    def _in_time(
        self, times: tf.Tensor, mask: tf.Tensor, before: tf.Tensor, offset: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The rows' order, how many steps each lies after the one before, and the last time."""
        frequency = self._feature.frequency
        assert frequency
        is_dated = mask & tf.math.is_finite(times)
        has_times = tf.reduce_any(is_dated, axis=1)
        is_whole = ~has_times[:, None] | (is_dated == mask)
        times = checked(times, is_whole, "time must be given for every step, or for none")
        if frequency.has_dates:
            rule = "time must be in seconds since 1970, and not in a finer unit"
            times = checked(times, ~is_dated | (tf.abs(times) < _LATEST_DATE), rule)
        order = tf.argsort(tf.where(is_dated, times, tf.float64.max), axis=1, stable=True)
        times = tf.concat([before[:, None], tf.gather(times, order, batch_dims=1)], axis=1)
        length = tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)
        offset = tf.where(tf.math.is_finite(offset), offset, tf.zeros_like(offset))
        # A stream's steps without times follow those before them.
        counted = frequency.after(before, offset, tf.cast(length, tf.float64))
        last = tf.where(has_times, tf.gather(times, length, batch_dims=1), counted)
        ticks = frequency.ticks(times, last[:, None], offset[:, None])
        exact = ticks[:, 1:] - ticks[:, :-1]
        exact = tf.where(mask & tf.math.is_finite(exact), exact, tf.ones_like(exact))
        rule = "time has a duplicate, or in a stream a step that is not after those sent before"
        gaps = checked(nearest(exact), exact > 1e-9, rule)
        is_even = (gaps > 0) & (tf.abs(exact - gaps) <= LEEWAY)
        return order, checked(gaps, is_even, f"time must go in whole steps of {frequency}"), last
