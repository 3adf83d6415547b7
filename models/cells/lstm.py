"""Long short-term memory."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Cell, Matmul, Shape, Tensor, Weights


@keras.saving.register_keras_serializable(package="recurra")
class LSTMCell(Cell):
    """The LSTM with a forget gate (Gers et al. 2000), with stock Keras's weight layout.

        i, f, g, o = x W + h U + b
        c' = σ(f) ⊙ c + σ(i) ⊙ tanh(g)
        h' = σ(o) ⊙ tanh(c')

    The states are [h, c], each [B, H]. `unit_forget_bias` starts f's bias at 1, so that a new
    cell remembers.
    """

    def __init__(self, units: int, unit_forget_bias: bool = True, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.unit_forget_bias = unit_forget_bias
        self.state_size = [units, units]

    def build(self, input_shape: Shape) -> None:
        self.add_kernels(input_shape, gates=4)
        gate_biases = [0.0, float(self.unit_forget_bias), 0.0, 0.0]
        self.bias = self.add_weight(
            name="bias",
            shape=(4 * self.units,),
            initializer=lambda shape, dtype: ops.repeat(ops.array(gate_biases, dtype), self.units),
        )

    def input_weights(self) -> tuple[Tensor, Tensor]:
        return self.kernel, self.bias

    def step_weights(self) -> Weights:
        return {"U": self.recurrent_kernel}

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        h, c = states
        i, f, g, o = ops.split(xW + matmul(h, weights["U"]), 4, axis=-1)
        c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
        h = ops.sigmoid(o) * ops.tanh(c)
        return h, [h, c]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"unit_forget_bias": self.unit_forget_bias}
