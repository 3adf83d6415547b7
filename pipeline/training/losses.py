"""Losses of standardised errors, by the names that `training.loss` gives them."""

from collections.abc import Callable

import tensorflow as tf


def _huber(errors: tf.Tensor) -> tf.Tensor:
    """Squared within one standard deviation, and absolute beyond it."""
    near = tf.minimum(tf.abs(errors), 1.0)
    return near * (tf.abs(errors) - near / 2)


LOSSES: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "squared": tf.square,
    "absolute": tf.abs,
    "huber": _huber,
}
