"""Splits a batch into two lanes, which a CPU runs side by side.

One step of a recurrence is too small to share between cores, but rows never interact.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

Result = TypeVar("Result")

LANES = 2


def in_lanes(function: Callable[[int, Any], Result], batch: Any) -> list[Result]:
    """`function(lane, rows)` for each lane's share of `batch`, a nest of tensors and None."""
    if not _calls_overlap():
        return [function(0, batch)]
    tensors = tf.nest.flatten(batch)
    rows = tf.shape(next(tensor for tensor in tensors if tensor is not None))[0]
    sizes = [(rows + lane) // LANES for lane in range(LANES)]
    shares = [[None] * LANES if t is None else tf.split(t, sizes) for t in tensors]
    return [
        function(lane, tf.nest.pack_sequence_as(batch, share))
        for lane, share in enumerate(zip(*shares, strict=True))
    ]


def is_on_cpu() -> bool:
    return all(device.device_type == "CPU" for device in tf.config.get_visible_devices())


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def is_compiled() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


def _calls_overlap() -> bool:
    """Only TensorFlow's graph executor runs calls at once, and only a CPU gains by it."""
    return not tf.executing_eagerly() and not is_compiled() and is_on_cpu()
