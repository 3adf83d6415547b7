"""Batches of windows, which are cut from the series as they are needed."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from recurra.data.batching import Batches, with_options
from recurra.data.timelines.backtests import can_be_origin
from recurra.data.timelines.history import History
from recurra.errors import InputError
from recurra.pipeline.tasks.forecast.framing import Framing
from recurra.pipeline.training.encoding import encode
from recurra.serving.export import Named

# Shares of training's rows, so that a request may lack what these lack.
_SHORTENED, _UNDATED, _WITHOUT_COVARIATES = 0.08, 0.08, 0.03
_FARTHEST = 100.0  # In scales. A jump beyond that teaches nothing more.


class Windows:
    """The series end to end. A row is named by one number, for its origin there and its target."""

    def __init__(self, series: Sequence[History], framing: Framing) -> None:
        self._framing, self._series, feature = framing, series, framing.feature
        self._starts = np.cumsum([1, *(each.origin for each in series)])  # Step 0 is a blank.
        blank = np.full((1, feature.step.shape[0]), np.nan)
        steps = np.concatenate([blank, *encode(series, feature)])
        self._targets = tf.constant(steps[:, : feature.size].ravel())
        self._covariates = tf.constant(steps[:, feature.size :])
        self._static = feature.static_of(series)
        changes = [each.timeline.usual_changes(1, each.origin)[0] for each in series]
        self._usual_changes = tf.constant(np.nan_to_num(changes).ravel())
        self._local = None
        if framing.calendar:
            self._local = tf.constant(np.concatenate([[0.0], *map(_local_times, series)]))

    def rows(self, since: Sequence[int] | None = None) -> np.ndarray:
        """All that have something to read and something to learn, from each series' `since` on."""
        K, horizon, window = self._framing.feature.size, self._framing.horizon, self._framing.window
        found = []
        for number, history in enumerate(self._series):
            rows = np.flatnonzero(can_be_origin(history.past, horizon, window))
            found.append(
                rows[rows >= K * (since[number] if since else 0)] + K * self._starts[number]
            )
        return np.concatenate(found)

    def drawn(self, pools: Sequence[np.ndarray], size: int, count: int, seed: int) -> Batches:
        """Each batch has as many rows from one pool as from another, drawn by its number alone."""
        if not all(map(len, pools)):
            raise InputError(
                "No series has two readings near each other before the held-out period. Add "
                "history, or check data.series and data.frequency."
            )
        rows, of_row = tf.constant(np.concatenate(pools)), np.arange(size) % len(pools)
        sizes = np.array(list(map(len, pools)))
        firsts = np.cumsum([0, *sizes])[of_row]

        def batch(step: tf.Tensor) -> Named:
            lots = tf.random.stateless_uniform([5, size], tf.stack([seed, step]), dtype=tf.float64)
            chosen = tf.gather(rows, firsts + tf.cast(lots[0] * sizes[of_row], tf.int64))
            return self._batch(chosen, tf.ones([size]), lots[1:])

        return Batches(_endless(batch), count, size)

    def listed(self, backtests: Sequence[History], size: int, most: int) -> Batches:
        """Those forecasts, or an even choice of `most` of their rows."""
        K = self._framing.feature.size
        starts = {
            each.timeline: start for each, start in zip(self._series, self._starts, strict=False)
        }
        origins = np.array([starts[each.timeline] + each.origin for each in backtests])
        rows = (K * origins[:, None] + np.arange(K)).ravel()
        rows = np.random.default_rng(0).permutation(rows)[:most]
        count = math.ceil(len(rows) / size)
        weights = np.float32(np.arange(count * size) < len(rows)).reshape(count, size)
        rows = np.resize(rows, (count, size))

        def batch(step: tf.Tensor) -> Named:
            return self._batch(tf.gather(rows, step % count), tf.gather(weights, step % count))

        return Batches(_endless(batch), count, size)

    def _batch(self, rows: tf.Tensor, weight: tf.Tensor, lots: tf.Tensor | None = None) -> Named:
        framing, feature = self._framing, self._framing.feature
        W, H, K = framing.window, framing.horizon, feature.size
        origin, target = rows // K, rows % K
        series = tf.searchsorted(self._starts, origin, "right") - 1
        first, stop = (tf.gather(self._starts, series + n)[:, None] for n in (0, 1))
        if lots is not None:
            kept = tf.cast(tf.math.ceil(W ** lots[0]), tf.int64)  # Short histories are likeliest.
            shortened = tf.where(lots[1] < _SHORTENED, origin - kept, 0)
            first = tf.maximum(first, shortened[:, None])
        steps = origin[:, None] + np.arange(-W, H)
        steps = tf.where((steps >= first) & (steps < stop), steps, 0)
        values = tf.gather(self._targets, steps * K + target[:, None])
        covariates = tf.gather(self._covariates, steps)
        times = tf.zeros([len(weight), H], tf.float64)
        if self._local is not None and feature.frequency:
            last = tf.gather(self._local, origin - 1)[:, None]
            times = feature.frequency.after(last, 0, np.arange(1.0, H + 1))
        if lots is not None:
            blank = tf.constant(np.nan, tf.float64)
            times = tf.where(lots[2, :, None] < _UNDATED, blank, times)
            covariates = tf.where(lots[3, :, None, None] < _WITHOUT_COVARIATES, blank, covariates)
        future, static = covariates[:, W:, feature.past :], tf.gather(self._static, series)
        batch = framing(values[:, :W], covariates[:, :W], future, static, target, times)
        level, scale = batch.pop("level")[:, None], batch.pop("scale")[:, None]
        wanted = tf.cast((values[:, W:] - level) / scale, tf.float32)
        is_learnt = tf.math.is_finite(values[:, W:]) & (scale > 0)
        is_learnt &= tf.reduce_any(tf.math.is_finite(values[:, :W]), axis=1, keepdims=True)
        usual = tf.gather(self._usual_changes, tf.cast(series, tf.int64) * K + target)[:, None]
        return batch | {
            "in_changes": tf.cast(tf.math.divide_no_nan(scale, usual), tf.float32),
            "target": tf.where(is_learnt, tf.clip_by_value(wanted, -_FARTHEST, _FARTHEST), np.nan),
            "zero": tf.cast(tf.math.divide_no_nan(-level, scale), tf.float32),
            "weight": weight,
        }


def _endless(batch: Callable[[tf.Tensor], Named]) -> Callable[[int], tf.data.Dataset]:
    return lambda step: with_options(tf.data.Dataset.counter(step).map(batch))


def _local_times(history: History) -> np.ndarray:
    line = history.timeline
    assert line.time is not None
    assert line.offset is not None
    return (line.time + np.nan_to_num(line.offset))[: history.origin]
