"""A recurrent layer run in both directions."""

from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor
from recurra.models.recurrent import Recurrent

_MERGES = {
    "concat": lambda forward, backward: ops.concatenate([forward, backward], axis=-1),
    "sum": ops.add,
    "ave": lambda forward, backward: (forward + backward) / 2,
    "mul": ops.multiply,
}


@keras.saving.register_keras_serializable(package="recurra")
class Bidirectional(keras.layers.Layer):
    """Schuster and Paliwal (1997): `layer` reads forwards, and a twin of it reads backwards.

    `merge_mode` is `concat`, `sum`, `ave` or `mul`. States, in and out, are the forward layer's
    followed by the backward layer's. `layer` itself is used, with any weights that it has.
    """

    def __init__(self, layer: Recurrent, merge_mode: str = "concat", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(layer, Recurrent):
            raise TypeError(f"Bidirectional wraps a Recurrent layer, got {type(layer).__name__}.")
        if layer.go_backwards:
            raise ValueError("Bidirectional adds the backward layer itself: drop go_backwards.")
        if merge_mode not in _MERGES:
            raise ValueError(f"merge_mode must be one of {', '.join(_MERGES)}; got {merge_mode!r}.")
        self.merge_mode = merge_mode
        self.forward_layer = layer
        self.backward_layer = type(layer).from_config(
            layer.get_config() | {"go_backwards": True, "name": f"backward_{layer.name}"}
        )
        self.supports_masking = True

    def build(self, sequences_shape: Shape, initial_state_shape: Any = None) -> None:
        self.forward_layer.build(sequences_shape)
        self.backward_layer.build(sequences_shape)

    def call(
        self,
        sequences: Tensor,
        initial_state: Sequence[Tensor] | None = None,
        mask: Tensor | None = None,
        training: bool = False,
    ) -> Tensor | tuple[Tensor, ...]:
        def run(layer: Recurrent, its_states: slice) -> list[Tensor]:
            states = None if initial_state is None else initial_state[its_states]
            return keras.tree.flatten(
                layer(sequences, initial_state=states, mask=mask, training=training)
            )

        count = len(self.forward_layer.cell.state_size)
        forward, *forward_states = run(self.forward_layer, slice(count))
        backward, *backward_states = run(self.backward_layer, slice(count, None))
        if self.forward_layer.return_sequences:
            backward = ops.flip(backward, 1)
        output = _MERGES[self.merge_mode](forward, backward)
        return (output, *forward_states, *backward_states) if forward_states else output

    def compute_output_shape(self, sequences_shape: Shape, initial_state_shape: Any = None) -> Any:
        shapes = self.forward_layer.compute_output_shape(sequences_shape)
        output, *states = shapes if self.forward_layer.return_state else (shapes,)
        if self.merge_mode == "concat":
            output = (*output[:-1], 2 * output[-1])
        return (output, *states, *states) if states else output

    def compute_mask(self, sequences: Tensor, mask: Any = None) -> Any:
        masks = self.forward_layer.compute_mask(sequences, mask)
        return masks + masks[1:] if self.forward_layer.return_state else masks

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "layer": keras.layers.serialize(self.forward_layer),
            "merge_mode": self.merge_mode,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"layer": keras.layers.deserialize(config["layer"])})
