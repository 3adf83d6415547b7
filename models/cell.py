"""What the time loop needs from a cell.

Shapes, here and in every layer: B batch, T time, D input width, H units.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import keras
from keras import ops

Tensor: TypeAlias = Any  # Whatever the Keras backend uses.
Shape: TypeAlias = tuple[int | None, ...]
Weights: TypeAlias = dict[str, Tensor]
Matmul: TypeAlias = Callable[[Tensor, Tensor], Tensor]


class Cell(keras.layers.Layer):
    """One step of a recurrence, for `Recurrent` or `keras.layers.RNN`.

    A cell sees its input only as x W + b, so the loop can project all steps in one product.
    Subclasses set `state_size`, create their weights in `build` and write the equations in `step`.
    """

    state_size: list[int]

    def __init__(
        self,
        units: int,
        kernel_initializer: Any = "glorot_uniform",
        # Orthogonal, so that early in training U neither shrinks nor inflates the state.
        recurrent_initializer: Any = "orthogonal",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"units must be at least 1, got {units}.")
        self.units = self.output_size = units
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.recurrent_initializer = keras.initializers.get(recurrent_initializer)

    def add_kernels(self, input_shape: Shape, gates: int) -> None:
        """Creates W [D, gates × H] and U [H, gates × H], named and ordered as in stock Keras."""
        width = gates * self.units
        self.kernel = self.add_weight(
            name="kernel", shape=(input_shape[-1], width), initializer=self.kernel_initializer
        )
        self.recurrent_kernel = self.add_weight(
            name="recurrent_kernel",
            shape=(self.units, width),
            initializer=self.recurrent_initializer,
        )

    def input_weights(self) -> tuple[Tensor, Tensor]:
        """W and b of the input's projection."""
        raise NotImplementedError

    def step_weights(self) -> Weights:
        """Every weight that `step` reads, by name."""
        raise NotImplementedError

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        """The output and the next states, from xW = x W + b.

        It must be a pure function of its arguments, as the backward loop replays it. Products with
        one of `weights` go through `matmul`, which lets the loop differentiate them in bulk.
        """
        raise NotImplementedError

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        W, b = self.input_weights()
        return self.step(ops.matmul(inputs, W) + b, states, self.step_weights(), ops.matmul)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "recurrent_initializer": keras.initializers.serialize(self.recurrent_initializer),
        }
