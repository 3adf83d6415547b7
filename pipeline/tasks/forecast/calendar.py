"""What the calendar tells a model about a step, and how a client is told its time."""

import math
from collections.abc import Sequence

import tensorflow as tf

from recurra.data.frequency import DAY, HOUR, MINUTE, YEAR, Frequency, first_day_of, month_of

_WIDTHS = {"day": 4, "week": 7, "month": 4, "year": 4}


def calendar_width(cycles: Sequence[str]) -> int:
    return sum(_WIDTHS[cycle] for cycle in cycles)


def calendar_features(local: tf.Tensor, cycles: Sequence[str]) -> list[tf.Tensor]:
    """Each [B, H, width], of seconds on the local clock. They are zero where the time is NaN."""
    is_known = tf.math.is_finite(local)
    local = tf.where(is_known, local, tf.zeros_like(local))
    day = local // DAY

    def features(cycle: str) -> tf.Tensor:
        if cycle == "week":
            return tf.one_hot(tf.cast(day % 7, tf.int32), 7)
        turns = local / (DAY if cycle == "day" else YEAR) % 1
        if cycle == "month":
            first, next_first = (first_day_of(month_of(day) + later) for later in (0, 1))
            turns = (day - first) / (next_first - first)
        angles = tf.cast(turns, tf.float32)[..., None] * [2 * math.pi, 4 * math.pi]
        return tf.concat([tf.sin(angles), tf.cos(angles)], axis=2)

    return [features(cycle) * tf.cast(is_known, tf.float32)[..., None] for cycle in cycles]


def as_iso(times: tf.Tensor, offset: tf.Tensor, frequency: Frequency) -> tf.Tensor:
    """[B, H] texts, which are empty where the time is NaN, and have a zone where `offset` has."""
    is_known, has_zone = tf.math.is_finite(times), tf.math.is_finite(offset)[:, None]
    offset = tf.where(has_zone, offset[:, None], tf.zeros([], tf.float64))
    local = tf.round(tf.where(is_known, times + offset, tf.zeros_like(times)) * 1e6) / 1e6
    day, clock = local // DAY, local % DAY
    month = month_of(day)
    date = _joined("-", (month + 2) // 12, (month + 2) % 12 + 1, day - first_day_of(month) + 1)
    seconds = _digits(clock % MINUTE)
    if frequency.span % 1 and frequency.unit == "second":
        seconds = tf.strings.as_string(clock % MINUTE, precision=6, width=9, fill="0")
    sign = tf.where(offset < 0, "-", "+")
    zone = sign + _joined(":", abs(offset) // HOUR, abs(offset) % HOUR // MINUTE)
    rest = "T" + _joined(":", clock // HOUR, clock % HOUR // MINUTE) + ":" + seconds
    rest += tf.where(has_zone, zone, "")
    is_a_date = (clock == 0) & (frequency.span >= DAY)
    return tf.where(is_known, date + tf.where(is_a_date, "", rest), "")


def _digits(number: tf.Tensor) -> tf.Tensor:
    return tf.strings.as_string(tf.cast(number, tf.int64), width=2, fill="0")


def _joined(separator: str, *numbers: tf.Tensor) -> tf.Tensor:
    return tf.strings.join(list(map(_digits, numbers)), separator)
