"""What `Recurrent`, `Bidirectional` and `Stack` have in common."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor


class SequenceLayer(keras.layers.Layer):
    """Reads [B, T, D], with states that go in and come out as one flat list."""

    return_sequences: bool
    return_state: bool
    state_size: list[int]
    output_size: int

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def run(
        self, sequences: Tensor, states: list[Tensor], mask: Tensor | None, training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        """The output and the final states, whatever `return_state` says."""
        raise NotImplementedError

    def step(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Streams: the output and the next states for one step [B, D], as in inference."""
        raise NotImplementedError

    def call(
        self,
        sequences: Tensor,
        initial_state: Sequence[Tensor] | None = None,
        mask: Tensor | None = None,
        training: bool = False,
        sequences_mask: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, ...]:
        # Beside an initial state, Keras passes an earlier layer's mask only under this name.
        mask = sequences_mask if mask is None else mask
        if initial_state is None:
            initial_state = self.get_initial_state(ops.shape(sequences)[0])
        if mask is not None:
            mask = ops.cast(mask, "bool")
            if not mask.shape.is_compatible_with(sequences.shape[:2]):
                raise ValueError(
                    f"mask must be [batch, steps], {sequences.shape[:2]}; got {mask.shape}."
                )
        output, states = self.run(sequences, self.checked_states(initial_state), mask, training)
        return (output, *states) if self.return_state else output

    def get_initial_state(self, batch_size: Any) -> list[Tensor]:
        return [ops.zeros((batch_size, size), self.compute_dtype) for size in self.state_size]

    def checked_states(self, given: Sequence[Tensor]) -> list[Tensor]:
        states = keras.tree.flatten(given)
        if [tuple(state.shape[1:]) for state in states] != [(size,) for size in self.state_size]:
            raise ValueError(
                f"The states must be [batch, width] with widths {list(self.state_size)}, got "
                f"shapes {[tuple(state.shape) for state in states]}."
            )
        return states

    def compute_output_shape(self, sequences_shape: Shape, initial_state_shape: Any = None) -> Any:
        B, T, _ = sequences_shape
        output = (B, T, self.output_size) if self.return_sequences else (B, self.output_size)
        return (output, *((B, size) for size in self.state_size)) if self.return_state else output

    def compute_mask(self, sequences: Tensor, mask: Any = None) -> Any:
        mask = keras.tree.flatten(mask)[0] if self.return_sequences else None
        return [mask, *[None] * len(self.state_size)] if self.return_state else mask
