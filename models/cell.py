"""What the time loop needs from a cell.

Shapes, here and in every layer: B batch, T time, D input width, H units.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import keras
from keras import ops

# Private, but `keras.layers.RNN` holds one dropout mask for a sequence only in its subclasses.
from keras.src.layers.rnn.dropout_rnn_cell import DropoutRNNCell

from recurra.models.checks import check_count

Tensor: TypeAlias = Any  # Whatever the Keras backend uses.
Shape: TypeAlias = tuple[int | None, ...]
Weights: TypeAlias = dict[str, Tensor]
Matmul: TypeAlias = Callable[[Tensor, Tensor], Tensor]


class Cell(keras.layers.Layer, DropoutRNNCell):
    """One step of a recurrence, for `Recurrent` or `keras.layers.RNN`.

    A cell sees its input only as x W + b, so the loop can project many steps in one product.
    A subclass sets `state_size`, creates its weights in `build` and writes the equations in `step`.
    By default W, U and b are `kernel` and `recurrent_kernel`, from `add_kernels`, and a `bias` that
    the subclass adds. For others, it overrides `input_weights` and `step_weights`.

    It keeps each argument of its constructor under the same name, and passes on `**kwargs`. Their
    annotations check a job's `model.cell_options`. To be loaded from a `.keras` file, it needs
    `@keras.saving.register_keras_serializable(package="recurra")`.

    Dropout is variational (Gal and Ghahramani 2016): a row keeps one mask for all its steps.
    `dropout` falls on x, and `recurrent_dropout` on h where it meets one of `recurrent_matrices`.
    """

    state_size: list[int]  # h comes first, if a matrix feeds it back.
    recurrent_matrices: tuple[str, ...] = ("U",)
    clip_errors = 0.0  # If set, `Recurrent` trains with the states' gradients clipped to ± this.

    def __init__(
        self,
        units: int,
        *,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        kernel_initializer: Any = "glorot_uniform",
        # Orthogonal, so that early in training U neither shrinks nor inflates the state.
        recurrent_initializer: Any = "orthogonal",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_count("units", units)
        for name, rate in [("dropout", dropout), ("recurrent_dropout", recurrent_dropout)]:
            if not 0 <= rate < 1:
                raise ValueError(f"{name} must be at least 0 and under 1, got {rate}.")
        if recurrent_dropout and not self.recurrent_matrices:
            raise ValueError(
                f"{type(self).__name__} has no recurrent matrix for recurrent_dropout to act on."
            )
        self.units = self.output_size = units
        self.dropout = dropout
        self.recurrent_dropout = recurrent_dropout
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.recurrent_initializer = keras.initializers.get(recurrent_initializer)
        self.seed = seed
        if dropout or recurrent_dropout:
            self.seed_generator = keras.random.SeedGenerator(seed)

    def add_kernels(self, input_shape: Shape, blocks: int) -> None:
        """Creates W [D, blocks × H] and U [H, blocks × H], named and ordered as in stock Keras."""
        width = blocks * self.units
        self.kernel = self.add_weight(
            name="kernel", shape=(input_shape[-1], width), initializer=self.kernel_initializer
        )
        if self.recurrent_matrices:
            self.recurrent_kernel = self.add_weight(
                name="recurrent_kernel",
                shape=(self.output_size, width),
                initializer=self.recurrent_initializer,
            )

    def input_weights(self) -> tuple[Tensor, Tensor]:
        """W and b of the input's projection."""
        return self.kernel, self.bias

    def step_weights(self) -> Weights:
        """Every weight that `step` reads, by name. Work on weights alone belongs here."""
        return {"U": self.recurrent_kernel}

    def step(
        self, xW: Tensor, states: Sequence[Tensor], weights: Weights, matmul: Matmul
    ) -> tuple[Tensor, list[Tensor]]:
        """The output and the next states, from xW = x W + b.

        It must be a pure function of its arguments that treats each row alone. Products with one
        of `weights` go through `matmul`, which lets the loop differentiate them in bulk.
        """
        raise NotImplementedError

    @property
    def state_shapes(self) -> list[tuple[int, ...]]:
        """Of one row of each state inside `step`. Outside, it is flat, as Keras requires."""
        return [(size,) for size in self.state_size]

    def shaped(self, states: Sequence[Tensor]) -> list[Tensor]:
        return _reshaped(states, self.state_shapes)

    def flattened(self, states: Sequence[Tensor]) -> list[Tensor]:
        return _reshaped(states, [(size,) for size in self.state_size])

    @property
    def cudnn_mode(self) -> str | None:
        """`lstm` or `gru`, if cuDNN has this very step."""
        return None

    def get_initial_state(self, batch_size: Any) -> list[Tensor]:
        return [ops.zeros((batch_size, size), self.compute_dtype) for size in self.state_size]

    def call(
        self, inputs: Tensor, states: Sequence[Tensor], training: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        states = self.shaped(keras.tree.flatten(states))
        (W, b), weights = self.input_weights(), self.step_weights()
        self.check_recurrent_matrices(weights)
        if training and self.dropout:
            inputs = inputs * self.get_dropout_mask(inputs)

        def matmul(a: Tensor, weight: Tensor) -> Tensor:
            is_recurrent = name_of(weight, weights) in self.recurrent_matrices
            if training and self.recurrent_dropout and is_recurrent:
                a = a * self.get_recurrent_dropout_mask(a)
            return ops.matmul(a, weight)

        output, states = self.step(ops.matmul(inputs, W) + b, states, weights, matmul)
        return output, self.flattened(states)

    def check_recurrent_matrices(self, weights: Weights) -> None:
        if self.recurrent_dropout and not set(self.recurrent_matrices) <= set(weights):
            raise ValueError(
                f"recurrent_dropout acts on {self.recurrent_matrices}, but the cell's weights are "
                f"{tuple(weights)}. Set its recurrent_matrices."
            )

    @classmethod
    def options(cls) -> dict[str, inspect.Parameter]:
        """The named arguments of this cell's constructor, and of those that it passes them to."""
        return {
            name: parameter
            for base in reversed(cls.__mro__)
            if issubclass(base, Cell)
            for name, parameter in list(inspect.signature(base.__init__).parameters.items())[1:]
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def get_config(self) -> dict[str, Any]:
        names = self.options()
        lost = [name for name in names if not hasattr(self, name)]
        if lost and type(self).get_config is Cell.get_config:
            raise ValueError(
                f"{type(self).__name__} cannot be copied or saved: keep its argument {lost[0]} as "
                f"self.{lost[0]}, or override get_config."
            )
        options = {name: getattr(self, name) for name in names if name not in lost}
        for name in ("kernel_initializer", "recurrent_initializer"):
            options[name] = keras.initializers.serialize(options[name])
        return super().get_config() | options


def _reshaped(states: Sequence[Tensor], shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
    return [
        state if tuple(state.shape[1:]) == shape else ops.reshape(state, (-1, *shape))
        for state, shape in zip(states, shapes, strict=True)
    ]


def name_of(weight: Tensor, weights: Weights) -> str:
    for name, candidate in weights.items():
        if candidate is weight:
            return name
    raise ValueError("The second argument of a step's matmul must be one of its weights, whole.")
