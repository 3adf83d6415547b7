"""From a window of raw steps to what the network reads. Training and the export share it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from recurra.data.features.history import HistoryFeature
from recurra.data.features.static import MOST_CATEGORIES
from recurra.pipeline.tasks.forecast.anchors import anchor_count, anchors_of, lags_of
from recurra.pipeline.tasks.forecast.calendar import calendar_features, calendar_width
from recurra.serving.export import Named

_READINGS_THAT_SHOW_A_SCALE = 8
_LEAST_ERROR = 1e-3


@dataclass(frozen=True)
class Framing:
    """Each row is one target of one series, standardised by its own window."""

    feature: HistoryFeature
    window: int
    horizon: int
    segment: int
    seasons: Sequence[int]
    calendar: Sequence[str]
    usual_scale: dict[str, float]  # For a window with too few readings: `relative` and `least`.

    @property
    def past_segments(self) -> int:
        return math.ceil(self.window / self.segment)

    @property
    def future_segments(self) -> int:
        return math.ceil(self.horizon / self.segment)

    @property
    def lags(self) -> list[int]:
        return lags_of(self.seasons, self.window)

    @property
    def widths(self) -> dict[str, int]:
        """Of the last axes of `steps`, `ahead`, `anchors` and `context`."""
        feature = self.feature
        covariates = [count or 3 for count in feature.categories]
        context = feature.static_width + self._targets_told_apart + len(self.lags) + 2
        dates = calendar_width(self.calendar)
        return {
            "steps": self.segment * (2 + sum(covariates)) + context + dates + 2,
            "ahead": sum(covariates[feature.past :]) + dates + 2,
            "anchors": anchor_count(self.lags),
            "context": context,
        }

    def __call__(
        self,
        values: tf.Tensor,
        covariates: tf.Tensor,
        future: tf.Tensor,
        static: tf.Tensor,
        target: tf.Tensor,
        times: tf.Tensor,
    ) -> Named:
        """With each row's `level` and `scale`, in which the network's answers are.

        Args:
            values: [B, W], NaN where blank, and in float64 as are the next two.
            covariates: [B, W, C], the past ones first.
            future: [B, H, known covariates].
            static: [B, D].
            target: [B], which of the targets the row is.
            times: [B, H] on the local clock, or NaN.
        """
        is_known = tf.math.is_finite(values)
        known = tf.cast(is_known, tf.float32)
        level, scale, count = self._level_and_scale(values, is_known)
        z = _where(is_known, tf.math.divide_no_nan(values - level[:, None], scale[:, None]))
        anchors = anchors_of(tf.cast(z, tf.float32), known, self.lags, self.horizon)
        errors = tf.maximum(anchors.errors, _LEAST_ERROR)
        # Whether the series swings by much of its level, in a form that no trend takes far.
        swing = tf.math.divide_no_nan(scale, scale + tf.abs(level))
        context = tf.concat(
            [
                static,
                tf.one_hot(target, self._targets_told_apart),
                tf.math.log(errors) / 2,
                tf.cast(tf.stack([swing, count / self.window], axis=1), tf.float32),
            ],
            axis=1,
        )
        dates = calendar_features(times, self.calendar)
        past, ahead = self._covariates(covariates, future)
        lead = np.arange(self.horizon, dtype=np.float32)[:, None]
        leads = np.hstack([lead / self.horizon, np.exp(-lead / 4)])
        known_ahead = ahead[self.feature.past :]
        return {
            "steps": self._steps([anchors.filled, known], past, ahead, context, dates),
            "mask": tf.ones([tf.shape(values)[0], self.past_segments + self.future_segments], bool),
            "ahead": _side_by_side([*known_ahead, *dates, leads[None]], times),
            "context": context,
            "anchors": anchors.forecasts,
            "noise": tf.reduce_min(errors, axis=1),
            "level": level,
            "scale": scale,
        }

    @property
    def _targets_told_apart(self) -> int:
        return min(self.feature.size, MOST_CATEGORIES) * (self.feature.size > 1)

    def _level_and_scale(self, values: tf.Tensor, is_known: tf.Tensor) -> list[tf.Tensor]:
        """The scale is 0 for a long run of one value, whose forecast is then that value."""
        level, variance, count = _moments(values, is_known)
        usual = tf.maximum(
            self.usual_scale["relative"] * tf.abs(level),
            self.usual_scale["least"] * tf.cast(level == 0, tf.float64),
        )
        doubt = tf.nn.relu(1 - count / _READINGS_THAT_SHOW_A_SCALE)
        return [level, tf.sqrt(variance + (doubt * usual) ** 2), count]

    def _covariates(self, past: tf.Tensor, future: tf.Tensor) -> tuple[list[tf.Tensor], ...]:
        """For each covariate [B, W, width], and [B, H, width], which is 0 unless it is known."""
        encoded = []
        for number, categories in enumerate(self.feature.categories):
            later = number - self.feature.past
            blank = tf.zeros([tf.shape(past)[0], self.horizon], tf.float64) + np.nan
            both = tf.concat([past[..., number], future[..., later] if later >= 0 else blank], 1)
            is_known = tf.math.is_finite(both)
            if categories:
                ids = tf.where(is_known, tf.cast(_where(is_known, both), tf.int32), -1)
                encoded.append(tf.one_hot(ids, categories))
                continue
            # As it stands in all the data, and in this window: a price is high by either.
            level, variance, _ = _moments(both[:, : self.window], is_known[:, : self.window])
            local = (both - level[:, None]) / tf.sqrt(variance + 1e-4)[:, None]
            forms = tf.cast(_where(is_known[..., None], tf.stack([both, local], 2)), tf.float32)
            flags = tf.cast(is_known, tf.float32)[..., None]
            encoded.append(tf.concat([tf.asinh(tf.clip_by_value(forms, -1e3, 1e3)), flags], 2))
        return [e[:, : self.window] for e in encoded], [e[:, self.window :] for e in encoded]

    def _steps(
        self,
        readings: list[tf.Tensor],
        past: list[tf.Tensor],
        ahead: list[tf.Tensor],
        context: tf.Tensor,
        dates: list[tf.Tensor],
    ) -> tf.Tensor:
        """[B, segments, width], led by each segment's readings, which are 0 in the future."""
        S, P, F = self.segment, self.past_segments, self.future_segments
        before, after = P * S - self.window, F * S - self.horizon
        parts = [tf.pad(each, [[0, 0], [before, F * S]])[..., None] for each in readings]
        parts += [
            tf.pad(tf.concat(pair, axis=1), [[0, 0], [before, after], [0, 0]])
            for pair in zip(past, ahead, strict=True)
        ]
        segments = [tf.reshape(each, [-1, P + F, S * each.shape[2]]) for each in parts]
        starts = [tf.pad(each[:, ::S], [[0, 0], [P, 0], [0, 0]]) for each in dates]
        places = np.arange(1 - P, F + 1, dtype=np.float32)[:, None]
        leads = np.hstack([places > 0, np.maximum(places, 0) / F])
        return _side_by_side(
            [*segments, *starts, context[:, None], leads[None]], segments[0][..., 0]
        )


def _side_by_side(parts: Sequence[tf.Tensor], like: tf.Tensor) -> tf.Tensor:
    """Each part spread over the rows and steps of `like` [B, T]."""
    shape = [tf.shape(like)[0], like.shape[1]]
    return tf.concat([tf.broadcast_to(part, [*shape, part.shape[2]]) for part in parts], axis=2)


def _where(is_known: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return tf.where(is_known, values, tf.zeros([], values.dtype))


def _moments(values: tf.Tensor, is_known: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each row's mean, variance and count. A constant's variance is exactly 0."""
    count = tf.reduce_sum(tf.cast(is_known, tf.float64), axis=1)
    highest = tf.reduce_max(tf.where(is_known, values, tf.float64.min), axis=1, keepdims=True)
    below = _where(is_known, values - highest)
    mean = tf.math.divide_no_nan(tf.reduce_sum(below, axis=1), count)
    squares = tf.reduce_sum(_where(is_known, below - mean[:, None]) ** 2, axis=1)
    return _where(count > 0, highest[:, 0] + mean), tf.math.divide_no_nan(squares, count), count
