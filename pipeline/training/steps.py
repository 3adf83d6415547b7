"""One training step and one validation step, for any `tf.distribute` strategy."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import keras
import tensorflow as tf

from recurra.models.lanes import LANES, in_lanes
from recurra.pipeline.job import TrainingOptions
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
        options = {"jit_compile": True, "autograph": False}
        self._lane_gradients = tf.function(self._differentiate, **options)
        self._lane_totals = tf.function(self._score, **options)

    def __call__(self, batch: Batch, seed: tf.Tensor) -> tuple[list[tf.Tensor], Totals]:
        values = self._values()
        seeds = tf.random.experimental.stateless_split(seed, LANES)
        return _add(in_lanes(lambda i, rows: self._lane_gradients(rows, values, seeds[i]), batch))

    def totals(self, batch: Batch) -> Totals:
        """The scores alone, without dropout."""
        values = self._values()
        return _add(in_lanes(lambda _, rows: self._lane_totals(rows, values, None), batch))

    def _values(self) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(variable) for variable in self._model.trainable_variables]

    def _differentiate(
        self, batch: Batch, values: list[tf.Tensor], seed: tf.Tensor
    ) -> tuple[list[tf.Tensor], Totals]:
        with tf.GradientTape() as tape:
            tape.watch(values)
            totals = self._score(batch, values, seed)
        # Dense, because an embedding's sparse gradient cannot leave a compiled function.
        return [tf.convert_to_tensor(g) for g in tape.gradient(totals["loss"], values)], totals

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


_gradients_of = lru_cache(1)(Gradients)  # So that a refit compiles nothing again.


class _Optimizer(keras.optimizers.AdamW):
    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        """Nothing to do: gradients are summed first, so that clipping sees the whole batch."""
        return grads_and_vars


class Steps:
    """`train` and `validate` take a distributed batch and return its totals."""

    def __init__(
        self,
        model: keras.Model,
        scores: Scores,
        strategy: tf.distribute.Strategy,
        batch_spec: Any,
        batch_size: int,
        options: TrainingOptions,
        held_out_spec: Any = None,
    ) -> None:
        self._strategy = strategy
        self._batch_size = batch_size
        self._clip_norm = options.clip_norm
        self._gradients = _gradients_of(model, scores)
        with strategy.scope():
            self._optimizer = _Optimizer(weight_decay=options.weight_decay, name="adamw")
            self._optimizer.exclude_from_weight_decay(var_names=["bias"])
            self._optimizer.build(model.trainable_variables)
        self.variables = [*model.weights, *self._optimizer.variables]  # All that a step changes.
        self._carried = model.carried if isinstance(model, Network) else None
        self.variables += [] if self._carried is None else [self._carried]
        # Compiling fuses the update's many small ops, but cannot span mirrored variables.
        alone = strategy is tf.distribute.get_strategy()
        compiled = tf.function(self._apply, jit_compile=True, autograph=False)
        self._update = compiled if alone else self._apply
        train_spec = [batch_spec, tf.TensorSpec([], tf.float32), tf.TensorSpec([2], tf.int32)]
        self.train = tf.function(self._train, input_signature=train_spec, autograph=False)
        self.validate = tf.function(
            self._validate, input_signature=[held_out_spec or batch_spec], autograph=False
        )

    def _train(self, batch: Batch, learning_rate: tf.Tensor, seed: tf.Tensor) -> Totals:
        self._optimizer.learning_rate.assign(learning_rate)
        totals = self._sum_replicas(self._strategy.run(self._train_replica, (batch, seed)))
        if self._carried is not None:
            self._carried.assign(totals.pop("state"))
        return totals

    def _train_replica(self, batch: Batch, seed: tf.Tensor) -> Totals:
        replica = tf.distribute.get_replica_context()
        seed = tf.random.experimental.stateless_fold_in(seed, replica.replica_id_in_sync_group)
        gradients, totals = self._gradients(batch, seed)
        gradients = replica.all_reduce("SUM", gradients)
        self._update(gradients, self._scale_of(gradients))
        return totals

    def _scale_of(self, gradients: list[tf.Tensor]) -> tf.Tensor:
        """What makes them a clipped mean. Not compiled, as XLA sums slowly and on one core."""
        # By the full global batch, so that a few leftover rows make a small step, not a noisy one.
        scale = tf.constant(1 / self._batch_size)
        if not self._clip_norm:
            return scale
        norm = tf.linalg.global_norm(gradients)
        # An exploded gradient can overflow before it is clipped. Then it is dropped.
        return tf.where(tf.math.is_finite(norm), tf.minimum(scale, self._clip_norm / norm), 0.0)

    def _apply(self, gradients: list[tf.Tensor], scale: tf.Tensor) -> None:
        self._optimizer.apply([tf.math.multiply_no_nan(each, scale) for each in gradients])

    def _validate(self, batch: Batch) -> Totals:
        return self._sum_replicas(self._strategy.run(self._gradients.totals, (batch,)))

    def _sum_replicas(self, totals: Totals) -> Totals:
        return {name: self._strategy.reduce("SUM", t, axis=None) for name, t in totals.items()}


def _add(lanes: list[Any]) -> Any:
    return tf.nest.map_structure(lambda *parts: tf.add_n(parts), *lanes)
