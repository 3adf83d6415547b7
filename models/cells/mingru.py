"""The minimal GRU."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Matmul, Shape, Tensor, Weights
from recurra.models.gated_cell import GatedCell


@keras.saving.register_keras_serializable(package="recurra")
class MinGRUCell(GatedCell):
    """minGRU (Feng et al. 2024). No gate sees h, so a step has no matrix product.

        z, n = x W + b
        h' = (1 − σ(z)) ⊙ h + σ(z) ⊙ n

    The state is [h], of shape [B, H].
    """

    recurrent_matrices = ()

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.state_size = [units]

    def build(self, input_shape: Shape) -> None:
        self.add_kernels(input_shape, blocks=2)
        self.bias = self.add_weight(
            name="bias",
            shape=(2 * self.units,),
            initializer=self.bias_initializer("zn", overwrites="z"),
        )

    def step_weights(self) -> Weights:
        return {}

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        (h,) = states
        z, n = ops.split(xW, 2, axis=-1)
        h = h + ops.sigmoid(z) * (n - h)
        return h, [h]
