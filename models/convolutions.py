"""Small convolutional networks that make steps of a picture's columns, or of a video's frames."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor
from recurra.models.checks import check_count


class _Convolution(keras.layers.Layer):
    """Over [B, X, Y, C]: each patch of `fold` becomes one place, and `size`² of those are read.

    That is a strided convolution without a stride, whose gradient XLA computes badly on a CPU.
    """

    def __init__(self, filters: int, size: int, fold: tuple[int, int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, self.size, self.fold = filters, size, fold

    def build(self, shape: Any) -> None:
        kernel = (self.size, self.size, math.prod(self.fold) * shape[3], self.filters)
        self.kernel = self.add_weight(name="kernel", shape=kernel, initializer="he_uniform")
        self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer="zeros")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        (a, b), C, K = self.fold, x.shape[3], self.size
        X, Y = -(-ops.shape(x)[1] // a), -(-x.shape[2] // b)
        x = ops.pad(x, [[0, 0], [0, a * X - ops.shape(x)[1]], [0, b * Y - x.shape[2]], [0, 0]])
        x = ops.transpose(ops.reshape(x, (-1, X, a, Y, b, C)), (0, 1, 3, 2, 4, 5))
        margin = [K // 2, (K - 1) // 2]
        x = ops.pad(ops.reshape(x, (-1, X, Y, a * b * C)), [[0, 0], margin, margin, [0, 0]])
        if not training:
            return ops.relu(ops.conv(x, self.kernel) + self.bias)
        # As one product, which under XLA trains 2.5 times as fast.
        patches = ops.concatenate(
            [x[:, i : i + X, j : j + Y] for i in range(K) for j in range(K)], 3
        )
        rows = ops.reshape(patches, (-1, K * K * a * b * C))
        sums = ops.matmul(rows, ops.reshape(self.kernel, (-1, self.filters)))
        return ops.relu(ops.reshape(sums, (-1, X, Y, self.filters)) + self.bias)

    def compute_output_shape(self, shape: Shape) -> Shape:
        sides = (
            side and -(-side // fold) for side, fold in zip(shape[1:], self.fold, strict=False)
        )
        return shape[0], *sides, self.filters


class _Convolutions(keras.layers.Layer):
    """Three layers, with a quarter, a half and three quarters of `filters`."""

    def __init__(
        self, filters: int, folds: Sequence[int], sizes: Sequence[int], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_count("filters", filters)
        self.filters = filters
        self.convolutions = [
            _Convolution(math.ceil(filters * depth / 4), size, (fold, 2), dtype=self.dtype_policy)
            for depth, (fold, size) in enumerate(zip(folds, sizes, strict=True), start=1)
        ]

    def _build_over(self, shape: Shape) -> Any:
        for layer in self.convolutions:
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
        return shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"filters": self.filters}


@keras.saving.register_keras_serializable(package="recurra")
class ColumnConvolutions(_Convolutions):
    """From the columns [B, T, H] of a line image or a spectrogram to a step for every `stride`.

    Masked columns must come last. They have no effect, and step t is masked as column t stride is.
    """

    def __init__(self, filters: int, stride: int, **kwargs: Any) -> None:
        check_count("stride", stride)
        first, second = math.gcd(stride, 2), math.gcd(stride, 4) // math.gcd(stride, 2)
        super().__init__(filters, [first, second, 1], [3, 2, 3], **kwargs)
        self.stride, self._pool = stride, stride // (first * second)

    def build(self, columns_shape: Shape) -> None:
        self._width = math.prod(self._build_over((None, None, columns_shape[2], 1))[2:])

    def call(self, columns: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        mask = ops.ones(ops.shape(columns)[:2], "bool") if mask is None else mask
        x = ops.where(mask[..., None], columns, 0)[..., None]
        for layer in self.convolutions:
            mask = mask[:, :: layer.fold[0]]
            x = ops.where(mask[..., None, None], layer(x, training=training), 0)
        T = ops.shape(x)[1]
        x = ops.pad(ops.reshape(x, (-1, T, self._width)), [[0, 0], [0, self._pool - 1], [0, 0]])
        end = -(-T // self._pool) * self._pool
        pooled = x[:, : end : self._pool]
        for start in range(1, self._pool):
            pooled = ops.maximum(pooled, x[:, start : end : self._pool])
        return pooled

    def compute_mask(self, columns: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return None if mask is None else mask[:, :: self.stride]

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape[0], shape[1] and -(-shape[1] // self.stride), self._width

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"stride": self.stride}


@keras.saving.register_keras_serializable(package="recurra")
class FrameConvolutions(_Convolutions):
    """From frames [B, T, H, W, C] to a vector for each, which keeps where things are."""

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(filters, [2, 2, 2], [2, 2, 2], **kwargs)
        self.supports_masking = True

    def build(self, frames_shape: Shape) -> None:
        self._width = math.prod(self._build_over((None, *frames_shape[2:]))[1:])

    def call(self, frames: Tensor, training: bool = False) -> Tensor:
        x = ops.reshape(frames, (-1, *frames.shape[2:]))
        for layer in self.convolutions:
            x = layer(x, training=training)
        return ops.reshape(x, (-1, ops.shape(frames)[1], self._width))

    def compute_output_shape(self, shape: Shape) -> Shape:
        return *shape[:2], self._width
