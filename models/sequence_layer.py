"""What `Recurrent`, `Bidirectional` and `Stack` have in common."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor
from recurra.models.checks import checked_mask, with_shape


class SequenceLayer(keras.layers.Layer):
    """Reads [B, T, D], with states that go in and come out as one flat list."""

    return_sequences: bool
    return_state: bool
    state_size: list[int]
    output_size: int

    def __init__(self, parts: Sequence[Any], **kwargs: Any) -> None:
        """`parts` are the cell or the layers inside, in the order of their states."""
        if "dtype" not in kwargs and len({part.dtype_policy.name for part in parts}) > 1:
            raise ValueError(f"The layers of a {type(self).__name__} must share one dtype.")
        if any(part.activity_regularizer for part in parts):
            raise ValueError(f"Give activity_regularizer to the {type(self).__name__} itself.")
        super().__init__(**{"dtype": parts[0].dtype_policy} | kwargs)
        self.supports_masking = True
        self.state_size = [size for part in parts for size in part.state_size]
        self._first_states = lambda B: [s for part in parts for s in part.get_initial_state(B)]
        # Keras passes neither of these down from a constructor.
        for part in parts:
            for layer in part._flatten_layers():
                layer.dtype_policy = self.dtype_policy
            if not self.trainable:
                part.trainable = False

    def run(
        self, sequences: Tensor, states: list[Tensor], mask: Tensor | None, training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        """The output and the final states, whatever `return_state` says."""
        raise NotImplementedError

    def advance(self, inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """`step`, after its checks."""
        raise NotImplementedError

    def step(
        self, inputs: Tensor, states: Sequence[Tensor] | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """Streams: the output and the next states for one step [B, D], with no dropout."""
        if len(inputs.shape) != 2:
            raise ValueError(f"step takes one step, [batch, width]; got shape {inputs.shape}.")
        return self.advance(inputs, self._checked(states, inputs))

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
        mask, states = checked_mask(mask, sequences), self._checked(initial_state, sequences)
        output, states = self.run(sequences, states, mask, training)
        return (output, *states) if self.return_state else output

    def get_initial_state(self, batch_size: Any) -> list[Tensor]:
        return self._first_states(batch_size)

    def _checked(self, given: Sequence[Tensor] | None, inputs: Tensor) -> list[Tensor]:
        B = ops.shape(inputs)[0]
        if given is None:
            return self.get_initial_state(B)
        states, sizes = keras.tree.flatten(given), list(self.state_size)
        if len(states) != len(sizes):
            raise ValueError(f"Expected a list of states of widths {sizes}, got {len(states)}.")
        pairs = enumerate(zip(states, sizes, strict=True))
        return [with_shape(state, (B, size), f"State {i}") for i, (state, size) in pairs]

    def compute_output_shape(self, sequences_shape: Shape, initial_state_shape: Any = None) -> Any:
        B, T, _ = sequences_shape
        output = (B, T, self.output_size) if self.return_sequences else (B, self.output_size)
        return (output, *((B, size) for size in self.state_size)) if self.return_state else output

    def compute_mask(self, sequences: Tensor, mask: Any = None) -> Any:
        mask = keras.tree.flatten(mask)[0] if self.return_sequences else None
        return [mask, *[None] * len(self.state_size)] if self.return_state else mask
