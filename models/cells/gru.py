"""The gated recurrent unit."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Cell, Matmul, Shape, Tensor, Weights


@keras.saving.register_keras_serializable(package="recurra")
class GRUCell(Cell):
    """The GRU (Cho et al. 2014) as Keras and PyTorch have it, with the reset after the matrix.

        xz, xr, xn = x W + b
        hz, hr, hn = h U + d
        z = σ(xz + hz),  r = σ(xr + hr),  n = tanh(xn + r ⊙ hn)
        h' = z ⊙ h + (1 − z) ⊙ n

    The state is [h], of shape [B, H]. As in stock Keras, `bias` holds b and d as its two rows.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.state_size = [units]

    def build(self, input_shape: Shape) -> None:
        self.add_kernels(input_shape, gates=3)
        self.bias = self.add_weight(name="bias", shape=(2, 3 * self.units), initializer="zeros")

    def input_weights(self) -> tuple[Tensor, Tensor]:
        return self.kernel, self.bias[0]

    def step_weights(self) -> Weights:
        return {"U": self.recurrent_kernel, "d": self.bias[1]}

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        (h,) = states
        xz, xr, xn = ops.split(xW, 3, axis=-1)
        hz, hr, hn = ops.split(matmul(h, weights["U"]) + weights["d"], 3, axis=-1)
        z, r = ops.sigmoid(xz + hz), ops.sigmoid(xr + hr)
        n = ops.tanh(xn + r * hn)
        h = z * h + (1 - z) * n
        return h, [h]
