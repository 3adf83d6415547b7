"""The simple recurrent network."""

from collections.abc import Sequence
from typing import Any

import keras

from recurra.models.cell import Cell, Matmul, Shape, Tensor, Weights
from recurra.models.checks import check_choice

VARIANTS = {
    "elman": {},
    "elman_sigmoid": {"activation": "sigmoid"},
    "elman_relu": {"activation": "relu"},
}


@keras.saving.register_keras_serializable(package="recurra")
class ElmanCell(Cell):
    """Elman (1990), with the weight layout of Keras's `SimpleRNN`.

        h' = φ(x W + h U + b)

    The state is [h], of shape [B, H]. `activation`, φ, is `tanh`, `sigmoid` or `relu`.
    """

    def __init__(self, units: int, activation: str = "tanh", **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        check_choice("activation", activation, ("tanh", "sigmoid", "relu"))
        self.activation = activation
        self.state_size = [units]

    def build(self, input_shape: Shape) -> None:
        self.add_kernels(input_shape, blocks=1)
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        (h,) = states
        h = keras.activations.get(self.activation)(xW + matmul(h, weights["U"]))
        return h, [h]
