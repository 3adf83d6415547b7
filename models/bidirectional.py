"""A recurrent layer run in both directions."""

from typing import Any, NoReturn, Self

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor
from recurra.models.checks import check_choice
from recurra.models.recurrent import Recurrent
from recurra.models.sequence_layer import SequenceLayer

_MERGES = {
    "concat": lambda forward, backward: ops.concatenate([forward, backward], axis=-1),
    "sum": ops.add,
    "mean": lambda forward, backward: (forward + backward) / 2,
    "product": ops.multiply,
}
_MERGES |= {"ave": _MERGES["mean"], "mul": _MERGES["product"]}  # Keras's names.


@keras.saving.register_keras_serializable(package="recurra")
class Bidirectional(SequenceLayer):
    """Schuster and Paliwal (1997): `layer` reads forwards, and a twin of it reads backwards.

    `merge_mode` is `concat`, `sum`, `mean` or `product`. States, in and out, are the forward
    layer's followed by the backward layer's. `layer` itself is used, with any weights that it has.
    """

    def __init__(self, layer: Recurrent, merge_mode: str = "concat", **kwargs: Any) -> None:
        if not isinstance(layer, Recurrent):
            raise TypeError(f"Bidirectional wraps a Recurrent layer, got {type(layer).__name__}.")
        if layer.go_backwards:
            raise ValueError("Bidirectional adds the backward layer itself: drop go_backwards.")
        check_choice("merge_mode", merge_mode, _MERGES)
        twin = layer.twin()
        super().__init__([layer, twin], **kwargs)
        self.merge_mode = merge_mode
        self.forward_layer, self.backward_layer = layer, twin
        self.return_sequences, self.return_state = layer.return_sequences, layer.return_state
        self.output_size = layer.output_size * (2 if merge_mode == "concat" else 1)

    def build(self, sequences_shape: Shape, initial_state_shape: Any = None) -> None:
        self.forward_layer.build(sequences_shape)
        self.backward_layer.build(sequences_shape)
        self.input_spec = self.forward_layer.input_spec

    def run(
        self, sequences: Tensor, states: list[Tensor], mask: Tensor | None, training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        half = len(states) // 2
        forward, forward_states = self.forward_layer.run(sequences, states[:half], mask, training)
        backward, backward_states = self.backward_layer.run(
            sequences, states[half:], mask, training
        )
        if self.return_sequences:
            backward = ops.flip(backward, 1)
        return _MERGES[self.merge_mode](forward, backward), [*forward_states, *backward_states]

    def advance(self, inputs: Tensor, states: list[Tensor]) -> NoReturn:
        raise ValueError(
            "A bidirectional layer cannot stream: its backward half starts at the last step, which "
            "has not arrived yet. Use a Recurrent layer alone."
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "layer": keras.layers.serialize(self.forward_layer),
            "merge_mode": self.merge_mode,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"layer": keras.layers.deserialize(config["layer"])})
