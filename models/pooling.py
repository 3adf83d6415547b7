"""From a sequence of vectors to one vector."""

from typing import Any

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor


def last_step(sequences: Tensor, mask: Tensor | None) -> Tensor:
    """The last unmasked step of each row of [B, T, H], or zeros where there is none."""
    if mask is None:
        return sequences[:, -1]
    steps_left = ops.flip(ops.cumsum(ops.flip(ops.cast(mask, "int32"), 1), 1), 1)
    return _sum(sequences, ops.logical_and(mask, ops.equal(steps_left, 1)))


def _sum(sequences: Tensor, mask: Tensor) -> Tensor:
    return ops.sum(ops.where(mask[..., None], sequences, 0), axis=1)


def _mean(sequences: Tensor, mask: Tensor) -> Tensor:
    steps = ops.sum(ops.cast(mask, "int32"), axis=1, keepdims=True)
    return _sum(sequences, mask) / ops.cast(ops.maximum(steps, 1), sequences.dtype)


def _max(sequences: Tensor, mask: Tensor) -> Tensor:
    largest = ops.max(ops.where(mask[..., None], sequences, float("-inf")), axis=1)
    return ops.where(ops.any(mask, axis=1, keepdims=True), largest, 0)


_MODES = {"last": last_step, "mean": _mean, "max": _max}


@keras.saving.register_keras_serializable(package="recurra")
class Pooling(keras.layers.Layer):
    """Reduces [B, T, H] to [B, H] by the `last`, `mean` or `max` of each row's unmasked steps.

    A row with no such step gives zeros.
    """

    def __init__(self, mode: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if mode not in _MODES:
            raise ValueError(f"mode must be one of {', '.join(_MODES)}; got {mode!r}.")
        self.mode = mode
        self.supports_masking = True

    def call(self, sequences: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            mask = ops.ones(ops.shape(sequences)[:2], "bool")
        return _MODES[self.mode](sequences, ops.cast(mask, "bool"))

    def compute_mask(self, sequences: Tensor, mask: Tensor | None = None) -> None:
        return None

    def compute_output_shape(self, sequences_shape: Shape) -> Shape:
        return sequences_shape[0], sequences_shape[2]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mode": self.mode}
