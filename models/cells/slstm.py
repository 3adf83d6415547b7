"""The scalar LSTM of the xLSTM family."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Matmul, Shape, Tensor, Weights
from recurra.models.gated_cell import GatedCell


@keras.saving.register_keras_serializable(package="recurra")
class SLSTMCell(GatedCell):
    """sLSTM (Beck et al. 2024), with one head, an exponential input gate and a sigmoid forget gate.

        ĩ, f̃, g, o = x W + h U + b
        m' = max(log σ(f̃) + m, ĩ)
        i = exp(ĩ − m'),  f = exp(log σ(f̃) + m − m')
        c' = f ⊙ c + i ⊙ tanh(g),  n' = f ⊙ n + i
        h' = σ(o) ⊙ c' / n'

    The states are [h, c, n, m], each [B, H]. m only keeps the exponentials in range.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.state_size = [units] * 4

    def build(self, input_shape: Shape) -> None:
        self.add_kernels(input_shape, blocks=4)
        self.bias = self.add_weight(
            name="bias",
            shape=(4 * self.units,),
            initializer=self.bias_initializer("ifgo", "f", "i", usual_forget_bias=1.0),
        )

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        h, c, n, m = states
        log_i, f, g, o = ops.split(xW + matmul(h, weights["U"]), 4, axis=-1)
        # An empty cell has nothing to keep. This way n' is at least 1, and c' / n' is never 0 / 0.
        log_kept = ops.where(ops.equal(n, 0), float("-inf"), ops.log_sigmoid(f) + m)
        m = ops.maximum(log_kept, log_i)
        i, f = ops.exp(log_i - m), ops.exp(log_kept - m)
        c, n = f * c + i * ops.tanh(g), f * n + i
        h = ops.sigmoid(o) * c / n
        return h, [h, c, n, m]
