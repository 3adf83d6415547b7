"""Layers that vary columns [B, T, H] at random while training, and otherwise pass them on.

Masked columns must come last, and stay zero.
"""

import math
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor


class _Variation(keras.layers.Layer):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, columns: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        if not training:
            return columns
        mask = ops.ones(ops.shape(columns)[:2], "bool") if mask is None else mask
        length = ops.sum(ops.cast(mask, "float32"), axis=1)[:, None, None]
        t = ops.cast(ops.arange(ops.shape(columns)[1]), "float32")[None, :, None]
        y = ops.arange(columns.shape[2], dtype="float32")[None, None]
        # In one draw, as XLA compiles each apart.
        lots = keras.random.uniform((ops.shape(columns)[0], 24), -1, 1, seed=self.seed_generator)
        each = iter(ops.unstack(lots[..., None, None], axis=1))
        return ops.where(mask[..., None], self.varied(columns, t, y, length, each.__next__), 0)

    def varied(self, x: Tensor, t: Tensor, y: Tensor, length: Tensor, lot: Any) -> Tensor:
        """Each call of `lot` gives another number from -1 to 1 for each row."""
        raise NotImplementedError

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape


@keras.saving.register_keras_serializable(package="recurra")
class SpectrumMasking(_Variation):
    """Zeroes two runs of a standardised spectrogram's bands, and two of its frames.

    This is SpecAugment (Park et al. 2019). A run has up to 15% of the bands, or up to 15% of the
    frames and at most 15.
    """

    def varied(self, x: Tensor, t: Tensor, y: Tensor, length: Tensor, lot: Any) -> Tensor:
        H = x.shape[2]
        runs = [(y, H, 0.15 * H), (t, length, ops.minimum(0.15 * length, 15))]
        for places, size, longest in runs * 2:
            start = size * ops.abs(lot())
            x = ops.where((places >= start) & (places < start + longest * ops.abs(lot())), 0, x)
        return x


@keras.saving.register_keras_serializable(package="recurra")
class LineDistortion(_Variation):
    """Slants, stretches and bends a line of ink from 0 to 1, and varies its strokes' weight."""

    def varied(self, x: Tensor, t: Tensor, y: Tensor, length: Tensor, lot: Any) -> Tensor:
        H = x.shape[2]
        middle = y - (H - 1) / 2

        def wave(size: float, period: float) -> Tensor:
            """Both are in heights of the line."""
            turn = 2 * math.pi / (H * period * 1.5 ** lot())
            return H * size * lot() * ops.sin(turn * t + math.pi * lot())

        # The ends stay where they are, so that no letter leaves the line.
        within = ops.clip(ops.minimum(t, length - 1 - t) / H, 0, 1)
        across = t + middle * 0.3 * lot() + within * (wave(0.2, 6) + wave(0.03, 1))
        down = y + middle * 0.2 * lot() + H * 0.06 * lot() + wave(0.06, 10) + wave(0.02, 1.5)
        return ops.maximum(_between(x, across, down), 1e-6) ** (1.8 ** lot())


def _between(x: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """By bilinear interpolation, with zeros all around."""
    B, T, H = ops.shape(x)[0], ops.shape(x)[1], x.shape[2]
    flat = ops.reshape(ops.pad(x, [[0, 0], [1, 2], [1, 2]]), (-1,))
    across = ops.clip(across + 1, 0, ops.cast(T + 1, "float32"))
    down = ops.clip(down + 1, 0, H + 1)
    left, top = ops.cast(across, "int32"), ops.cast(down, "int32")
    corner = (ops.arange(B)[:, None, None] * (T + 3) + left) * (H + 3) + top
    u, v = across - ops.cast(left, "float32"), down - ops.cast(top, "float32")
    a, b, c, d = (ops.take(flat, corner + offset, axis=0) for offset in (0, 1, H + 3, H + 4))
    return (1 - u) * (a + v * (b - a)) + u * (c + v * (d - c))
