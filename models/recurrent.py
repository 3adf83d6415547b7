"""The layer that runs a cell over a sequence."""

from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from recurra.models.cell import Cell, Shape, Tensor
from recurra.models.pooling import last_step


@keras.saving.register_keras_serializable(package="recurra")
class Recurrent(keras.layers.Layer):
    """Runs `cell` over [B, T, D]. The arguments mean what they do in `keras.layers.RNN`.

    A masked step, wherever it stands, leaves the states alone and outputs zeros. With
    `training=True` the loop is compiled by XLA, once for each shape, so batch by length buckets.
    """

    def __init__(
        self,
        cell: Cell,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        **kwargs: Any,
    ) -> None:
        # Imported late, so that the cells work on a Keras backend without TensorFlow.
        from recurra.models.time_loop import TimeLoop

        super().__init__(**kwargs)
        if not isinstance(cell, Cell):
            raise TypeError(
                f"Recurrent needs a recurra.models.Cell, got {type(cell).__module__}."
                f"{type(cell).__name__}. Other cells run in keras.layers.RNN."
            )
        self.cell = cell
        self.return_sequences = return_sequences
        self.return_state = return_state
        self.go_backwards = go_backwards
        self.supports_masking = True
        self._loop = TimeLoop(cell.step)

    def build(self, sequences_shape: Shape, initial_state_shape: Any = None) -> None:
        if len(sequences_shape) != 3:
            raise ValueError(f"Expected input [batch, steps, width], got shape {sequences_shape}.")
        if not self.cell.built:
            self.cell.build((sequences_shape[0], sequences_shape[2]))

    def call(
        self,
        sequences: Tensor,
        initial_state: Sequence[Tensor] | None = None,
        mask: Tensor | None = None,
        training: bool = False,
    ) -> Tensor | tuple[Tensor, ...]:
        from recurra.models.time_loop import Operands

        mask = None if mask is None else ops.cast(mask, "bool")
        if self.go_backwards:
            sequences = ops.flip(sequences, 1)
            mask = None if mask is None else ops.flip(mask, 1)
        states = self._first_states(initial_state, batch_size=ops.shape(sequences)[0])
        operands = Operands(sequences, states, *self.cell.input_weights(), self.cell.step_weights())
        operands = keras.tree.map_structure(lambda t: ops.cast(t, self.compute_dtype), operands)
        outputs, states = self._loop(operands, mask, training)
        output = outputs if self.return_sequences else last_step(outputs, mask)
        return (output, *states) if self.return_state else output

    def _first_states(self, given: Sequence[Tensor] | None, batch_size: Any) -> list[Tensor]:
        sizes = self.cell.state_size
        if given is None:
            return [ops.zeros((batch_size, size), self.compute_dtype) for size in sizes]
        states = keras.tree.flatten(given)
        widths = [state.shape[-1] for state in states]
        if widths != list(sizes):
            raise ValueError(f"initial_state must have widths {list(sizes)}, got {widths}.")
        return states

    def compute_output_shape(self, sequences_shape: Shape, initial_state_shape: Any = None) -> Any:
        B, T, _ = sequences_shape
        H = self.cell.output_size
        output = (B, T, H) if self.return_sequences else (B, H)
        states = [(B, size) for size in self.cell.state_size]
        return (output, *states) if self.return_state else output

    def compute_mask(self, sequences: Tensor, mask: Any = None) -> Any:
        mask = keras.tree.flatten(mask)[0] if self.return_sequences else None
        if mask is not None and self.go_backwards:
            mask = ops.flip(mask, 1)
        return [mask, *[None] * len(self.cell.state_size)] if self.return_state else mask

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "cell": keras.layers.serialize(self.cell),
            "return_sequences": self.return_sequences,
            "return_state": self.return_state,
            "go_backwards": self.go_backwards,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"cell": keras.layers.deserialize(config["cell"])})
