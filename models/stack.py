"""Recurrent layers on top of each other."""

from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import Any, Self

import keras

from recurra.models.cell import Shape, Tensor
from recurra.models.sequence_layer import SequenceLayer

Apply = Callable[[SequenceLayer, Tensor, list[Tensor]], tuple[Tensor, list[Tensor]]]


@keras.saving.register_keras_serializable(package="recurra")
class Stack(SequenceLayer):
    """Runs `layers`, each a `Recurrent` or a `Bidirectional`, from the first to the last.

    It returns sequences if the last does. States, in and out, are those of each layer in turn.

    Args:
        residual: Each layer above the first adds its input to its output.
        dropout: The rate between layers.
    """

    def __init__(
        self,
        layers: Sequence[SequenceLayer],
        residual: bool = False,
        dropout: float = 0.0,
        return_state: bool = False,
        **kwargs: Any,
    ) -> None:
        _check(layers, residual)
        super().__init__(layers, **kwargs)
        self.layers = list(layers)
        self.residual = residual
        self.dropout = keras.layers.Dropout(dropout, dtype=self.dtype_policy)
        self.return_sequences = layers[-1].return_sequences
        self.return_state = return_state or any(layer.return_state for layer in layers)
        self.output_size = layers[-1].output_size

    def build(self, sequences_shape: Shape, initial_state_shape: Any = None) -> None:
        for layer in self.layers:
            layer.build(sequences_shape)
            sequences_shape = (*sequences_shape[:2], layer.output_size)
        self.input_spec = self.layers[0].input_spec

    def run(
        self, sequences: Tensor, states: list[Tensor], mask: Tensor | None, training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        return self._climb(
            lambda layer, x, states: layer.run(x, states, mask, training),
            sequences,
            states,
            training,
        )

    def advance(self, inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        return self._climb(lambda layer, x, states: layer.advance(x, states), inputs, states, False)

    def _climb(
        self, apply: Apply, x: Tensor, states: list[Tensor], training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        unused, next_states = iter(states), []
        for depth, layer in enumerate(self.layers):
            given = self.dropout(x, training=training) if depth else x
            output, its_states = apply(layer, given, list(islice(unused, len(layer.state_size))))
            x = x + output if self.residual and depth else output
            next_states += its_states
        return x, next_states

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "layers": [keras.layers.serialize(layer) for layer in self.layers],
            "residual": self.residual,
            "dropout": self.dropout.rate,
            "return_state": self.return_state,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        layers: Any = [keras.layers.deserialize(layer) for layer in config["layers"]]
        return cls(**config | {"layers": layers})


def _check(layers: Sequence[SequenceLayer], residual: bool) -> None:
    if not layers or not all(isinstance(layer, SequenceLayer) for layer in layers):
        raise TypeError("Stack needs a list of one or more Recurrent or Bidirectional layers.")
    if any(getattr(layer, "go_backwards", False) for layer in layers):
        raise ValueError("A go_backwards layer reverses its steps, so it cannot be in a Stack.")
    if not all(layer.return_sequences for layer in layers[:-1]):
        raise ValueError("Each layer of a Stack but the last needs return_sequences=True.")
    if not residual:
        return
    if len(layers) == 1:
        raise ValueError("residual joins layers to each other, so it needs at least two.")
    if not layers[-1].return_sequences:
        raise ValueError(
            "residual adds sequences, so the last layer needs return_sequences=True too. Follow "
            "the Stack with Pooling."
        )
    for below, above in pairwise(layer.output_size for layer in layers):
        if below != above:
            raise ValueError(f"residual cannot add outputs of widths {below} and {above}.")
