"""The gradients and the scores of some rows, on one device."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from recurra.models import Recurrent
from recurra.models.lanes import LANES, in_lanes
from recurra.pipeline.training.network import Network, steps_and_mask

Batch = dict[str, tf.Tensor]
Totals = dict[str, tf.Tensor]  # Each score summed over rows, and their number as "weight".
Scores = Callable[[tf.Tensor, tf.Tensor], dict[str, tf.Tensor]]


class Gradients:
    """The gradients of a batch's summed loss, with the whole model compiled once for each lane."""

    def __init__(self, model: keras.Model, scores: Scores) -> None:
        self._model = model
        self._scores = scores
        weights = {id(weight) for weight in model.weights}
        self._seed_states = [v for v in model.variables if id(v) not in weights]
        layers = (each for each in model._flatten_layers() if isinstance(each, Recurrent))
        # XLA cannot compile cuDNN's ops. Any other recurrent layer then compiles its own loop.
        is_compiled = not any(layer.trains_by_cudnn for layer in layers)
        self._lane_gradients = tf.function(
            self._differentiate, jit_compile=is_compiled or None, autograph=False
        )
        self._lane_totals = tf.function(self._score, jit_compile=True, autograph=False)

    def __call__(
        self, batch: Batch, seed: tf.Tensor, loss_scale: tf.Tensor | None = None
    ) -> tuple[list[tf.Tensor], Totals]:
        values = self._values()
        seeds = tf.random.experimental.stateless_split(seed, LANES)
        return added(
            in_lanes(
                lambda i, rows: self._lane_gradients(rows, values, seeds[i], loss_scale), batch
            )
        )

    def totals(self, batch: Batch) -> Totals:
        """The scores alone, without dropout."""
        values = self._values()
        return added(in_lanes(lambda _, rows: self._lane_totals(rows, values, None), batch))

    def _values(self) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(variable) for variable in self._model.trainable_variables]

    def _differentiate(
        self, batch: Batch, values: list[tf.Tensor], seed: tf.Tensor, loss_scale: tf.Tensor | None
    ) -> tuple[list[tf.Tensor], Totals]:
        with tf.GradientTape() as tape:
            tape.watch(values)
            totals = self._score(batch, values, seed)
        gradients = tape.gradient(totals["loss"], values, loss_scale)
        # Dense, because an embedding's sparse gradient cannot leave a compiled function.
        return list(map(tf.convert_to_tensor, gradients)), totals

    def _score(self, batch: Batch, values: list[tf.Tensor], seed: tf.Tensor | None) -> Totals:
        # Stateless, as lanes that wrote to one seed variable would have to take turns.
        state = list(zip(self._model.trainable_variables, values, strict=True))
        if seed is not None and self._seed_states:
            seeds = tf.random.experimental.stateless_split(seed, len(self._seed_states))
            state += [(v, tf.cast(seeds[i], v.dtype)) for i, v in enumerate(self._seed_states)]
        with keras.StatelessScope(state):
            inputs = batch if isinstance(self._model, Network) else steps_and_mask(batch)
            outputs = self._model(inputs, training=seed is not None)
        scores = {"weight": 1.0} | self._scores(outputs, batch["target"])
        return {
            name: score if name == "state" else tf.reduce_sum(score * batch["weight"])
            for name, score in scores.items()
        }


def added(nests: list[Any]) -> Any:
    return tf.nest.map_structure(lambda *parts: tf.add_n(parts), *nests)
