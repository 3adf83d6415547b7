"""The layer that runs a cell over a sequence."""

from typing import TYPE_CHECKING, Any, Self

import keras
from keras import ops

from recurra.models.cell import Cell, Shape, Tensor, Weights
from recurra.models.cells.elman import ElmanCell
from recurra.models.checks import check_choice, check_count
from recurra.models.pooling import last_step
from recurra.models.sequence_layer import SequenceLayer

if TYPE_CHECKING:
    from recurra.models.loop.steps import Operands


@keras.saving.register_keras_serializable(package="recurra")
class Recurrent(SequenceLayer):
    """Runs `cell` over [B, T, D]. The first arguments mean what they do in `keras.layers.RNN`.

    A masked step, wherever it stands, leaves the states alone and outputs zeros. With
    `training=True` the loop is compiled by XLA, once for each shape, so batch by length buckets.
    On a GPU and outside XLA, a plain LSTM or GRU trains by cuDNN instead.

    Args:
        truncate_every: In training, states cross from each window of this many unmasked steps to
            the next, and gradients do not.
        pascanu_penalty: In training, the weight of Pascanu et al.'s (2013) penalty against
            vanishing gradients, summed over rows and steps. It is for an `ElmanCell`.
        weight_dropout: In training, the share of the cell's recurrent matrices that is zero for a
            whole call (Merity et al. 2018).
        training_dtype: `bfloat16` or `float16`, for the loop alone and only in training. What goes
            in and comes out keeps the layer's dtype.
    """

    def __init__(
        self,
        cell: Cell,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        *,
        truncate_every: int | None = None,
        pascanu_penalty: float = 0.0,
        weight_dropout: float = 0.0,
        training_dtype: str | None = None,
        **kwargs: Any,
    ) -> None:
        # Imported late, so that the cells work on a Keras backend without TensorFlow.
        from recurra.models.loop.training import TrainingLoop

        if kwargs.pop("stateful", False):
            raise ValueError(
                "Recurrent keeps no state between calls. Set return_state=True, and pass the "
                "states to the next call as initial_state."
            )
        if not isinstance(cell, Cell):
            raise TypeError(
                f"Recurrent needs a recurra.models.Cell, got {type(cell).__module__}."
                f"{type(cell).__name__}. Other cells run in keras.layers.RNN."
            )
        super().__init__([cell], **kwargs)
        if truncate_every is not None:
            check_count("truncate_every", truncate_every)
        if not pascanu_penalty >= 0:
            raise ValueError(f"pascanu_penalty must be at least 0, got {pascanu_penalty}.")
        if pascanu_penalty and not isinstance(cell, ElmanCell):
            raise ValueError(
                f"pascanu_penalty is defined for Elman cells, not for {type(cell).__name__}."
            )
        if not 0 <= weight_dropout < 1:
            raise ValueError(
                f"weight_dropout must be at least 0 and under 1, got {weight_dropout}."
            )
        if weight_dropout and not cell.recurrent_matrices:
            raise ValueError(
                f"{type(cell).__name__} has no recurrent matrix for weight_dropout to act on."
            )
        if training_dtype is not None:
            check_choice("training_dtype", training_dtype, ["bfloat16", "float16"])
        if weight_dropout:
            self.seed_generator = keras.random.SeedGenerator(cell.seed)
        self.weight_dropout = weight_dropout
        self.training_dtype = training_dtype
        self.cell = cell
        self.return_sequences = return_sequences
        self.return_state = return_state
        self.go_backwards = go_backwards
        self.truncate_every = truncate_every
        self.pascanu_penalty = pascanu_penalty
        self.output_size = cell.output_size
        self._training_loop = TrainingLoop(cell, truncate_every, pascanu_penalty)

    def build(self, sequences_shape: Shape, initial_state_shape: Any = None) -> None:
        if len(sequences_shape) != 3:
            raise ValueError(f"Expected input [batch, steps, width], got shape {sequences_shape}.")
        if not self.cell.built:
            self.cell.build((sequences_shape[0], sequences_shape[2]))
        self.input_spec = keras.InputSpec(ndim=3, axes={-1: self.cell.input_weights()[0].shape[0]})

    def run(
        self, sequences: Tensor, states: list[Tensor], mask: Tensor | None, training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        from recurra.models.loop import inference
        from recurra.models.loop.steps import Operands

        cell = self.cell
        if self.go_backwards:
            sequences = ops.flip(sequences, 1)
            mask = None if mask is None else ops.flip(mask, 1)
        if training and cell.dropout:
            shape = (ops.shape(sequences)[0], 1, sequences.shape[2])
            sequences = keras.random.dropout(sequences, cell.dropout, shape, cell.seed_generator)
        operands = Operands(
            sequences, cell.shaped(states), *cell.input_weights(), cell.step_weights()
        )
        operands = operands.as_tensors(self.compute_dtype)
        if training:
            outputs, states = self._train(operands, mask)
        else:
            outputs, states = inference.run(cell.step, operands, mask)
        return outputs if self.return_sequences else last_step(outputs, mask), cell.flattened(
            states
        )

    @property
    def trains_by_cudnn(self) -> bool:
        from recurra.models.lanes import has_gpu

        cell = self.cell
        changes_steps = cell.recurrent_dropout or cell.clip_errors or self.truncate_every
        return bool(cell.cudnn_mode) and not changes_steps and has_gpu()

    def _train(self, operands: "Operands", mask: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        from recurra.models.lanes import is_compiled
        from recurra.models.loop import cudnn

        operands = operands._replace(weights=self._dropped(operands.weights))
        operands = operands.as_tensors(self.training_dtype or self.compute_dtype)
        if self.trains_by_cudnn and not is_compiled():
            results = cudnn.run(str(self.cell.cudnn_mode), operands, mask)
        else:
            dropout = self._recurrent_dropout(operands.states[0], operands.weights)
            results = self._training_loop(operands, mask, dropout)
        return keras.tree.map_structure(lambda each: ops.cast(each, self.compute_dtype), results)

    def _dropped(self, weights: Weights) -> Weights:
        names = self.cell.recurrent_matrices if self.weight_dropout else ()
        return weights | {
            name: keras.random.dropout(weights[name], self.weight_dropout, seed=self.seed_generator)
            for name in names
        }

    def _recurrent_dropout(self, h: Tensor, weights: Weights) -> Weights:
        cell = self.cell
        if not cell.recurrent_dropout:
            return {}
        cell.check_recurrent_matrices(weights)
        ones = ops.ones(ops.shape(h), h.dtype)
        mask = keras.random.dropout(ones, cell.recurrent_dropout, seed=cell.seed_generator)
        return dict.fromkeys(cell.recurrent_matrices, mask)

    def advance(self, inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        if self.go_backwards:
            raise ValueError("A go_backwards layer starts at the last step, so it cannot stream.")
        return self.cell(inputs, states, training=False)

    def twin(self) -> Self:
        """A layer like this one, with new weights and other random draws, that reads backwards."""
        cell = self.cell.get_config()
        cell["seed"] = None if self.cell.seed is None else self.cell.seed + 1
        config = self.get_config()
        config.update(
            cell=self.cell.from_config(cell), go_backwards=True, name=f"backward_{self.name}"
        )
        twin = type(self)(**config)
        twin._training_loop = self._training_loop  # A step is pure, so one trace serves both.
        return twin

    def compute_mask(self, sequences: Tensor, mask: Any = None) -> Any:
        mask = keras.tree.flatten(mask)[0]
        flipped = ops.flip(mask, 1) if self.go_backwards and mask is not None else mask
        return super().compute_mask(sequences, flipped)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "cell": keras.layers.serialize(self.cell),
            "return_sequences": self.return_sequences,
            "return_state": self.return_state,
            "go_backwards": self.go_backwards,
            "truncate_every": self.truncate_every,
            "pascanu_penalty": self.pascanu_penalty,
            "weight_dropout": self.weight_dropout,
            "training_dtype": self.training_dtype,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"cell": keras.layers.deserialize(config["cell"])})
