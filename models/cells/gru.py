"""The gated recurrent unit."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Matmul, Shape, Tensor, Weights
from recurra.models.gated_cell import GatedCell

VARIANTS = {"gru": {}, "gru_reset_before": {"reset_after": False}}


@keras.saving.register_keras_serializable(package="recurra")
class GRUCell(GatedCell):
    """The GRU (Cho et al. 2014), with stock Keras's weight layout in both of its forms.

        xz, xr, xn = x W + b
        z = σ(xz + h Uz),  r = σ(xr + h Ur)
        n = tanh(xn + r ⊙ (h Un))     with `reset_after`, as Keras and PyTorch have it
        n = tanh(xn + (r ⊙ h) Un)     without, as in the paper
        h' = z ⊙ h + (1 − z) ⊙ n

    The state is [h], of shape [B, H]. With `reset_after`, h U has a bias d of its own, which is
    the second row of `bias`. Some papers call 1 − z the update gate; that negates z's weights.
    """

    def __init__(self, units: int, *, reset_after: bool = True, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.reset_after = reset_after
        self.recurrent_matrices = ("U",) if reset_after else ("Uzr", "Un")
        self.state_size = [units]

    def build(self, input_shape: Shape) -> None:
        self.add_kernels(input_shape, blocks=3)
        self.bias = self.add_weight(
            name="bias",
            shape=(2, 3 * self.units) if self.reset_after else (3 * self.units,),
            initializer=self.bias_initializer("zrnddd" if self.reset_after else "zrn", keeps="z"),
        )

    @property
    def cudnn_mode(self) -> str | None:
        return "gru" if self.reset_after and type(self) is GRUCell else None

    def input_weights(self) -> tuple[Tensor, Tensor]:
        return self.kernel, self.bias[0] if self.reset_after else self.bias

    def step_weights(self) -> Weights:
        U, H = self.recurrent_kernel, self.units
        if self.reset_after:
            return {"U": U, "d": self.bias[1]}
        return {"Uzr": U[:, : 2 * H], "Un": U[:, 2 * H :]}

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        (h,) = states
        xz, xr, xn = ops.split(xW, 3, axis=-1)
        if self.reset_after:
            hz, hr, hn = ops.split(matmul(h, weights["U"]) + weights["d"], 3, axis=-1)
        else:
            hz, hr = ops.split(matmul(h, weights["Uzr"]), 2, axis=-1)
        z, r = ops.sigmoid(xz + hz), ops.sigmoid(xr + hr)
        n = ops.tanh(xn + (r * hn if self.reset_after else matmul(r * h, weights["Un"])))
        h = n + z * (h - n)
        return h, [h]
