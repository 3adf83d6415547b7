"""How long a gated cell remembers before it is trained."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from keras import ops
from keras.initializers import RandomUniform

from recurra.models.cell import Cell, Shape, Tensor
from recurra.models.checks import check_count


class GatedCell(Cell):
    """A cell with a gate that keeps its state, one that overwrites it, or both.

    `forget_bias` is the first bias of the gate that keeps. `chrono`, the longest delay expected in
    steps, draws it instead from log U(1, chrono − 1), and gives the gate that overwrites its
    negative (Tallec and Ollivier 2018).
    """

    def __init__(
        self,
        units: int,
        *,
        forget_bias: float | None = None,
        chrono: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, **kwargs)
        if not math.isfinite(forget_bias or 0):
            raise ValueError(f"forget_bias must be finite, got {forget_bias}.")
        if chrono is not None:
            check_count("chrono", chrono, least=2)
            if forget_bias is not None:
                raise ValueError("chrono and forget_bias both set the forget bias. Give only one.")
        self.forget_bias = forget_bias
        self.chrono = chrono

    def bias_initializer(
        self,
        blocks: Sequence[str],
        keeps: str | None = None,
        overwrites: str | None = None,
        usual_forget_bias: float = 0.0,
        drawn: str | None = None,
    ) -> Callable[[Shape, str], Tensor]:
        """For a bias with H values a block, of which those of `drawn` are random.

        Where no gate `keeps`, the one that `overwrites` does both jobs.
        """
        forget_bias = usual_forget_bias if self.forget_bias is None else self.forget_bias

        def initialize(shape: Shape, dtype: str) -> Tensor:
            zeros = ops.zeros((self.units,), dtype)
            if self.chrono is not None:
                memory = ops.log(RandomUniform(1, self.chrono - 1, self.seed)(zeros.shape, dtype))
            else:
                memory = zeros + forget_bias
            biases = {keeps: memory, overwrites: -memory if self.chrono or not keeps else zeros}
            if drawn:
                biases[drawn] = RandomUniform(-1, 1, self.seed)(zeros.shape, dtype)
            return ops.reshape(ops.stack([biases.get(block, zeros) for block in blocks]), shape)

        return initialize
