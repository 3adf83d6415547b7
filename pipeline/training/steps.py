"""One training step and one validation step, for any `tf.distribute` strategy."""

from functools import lru_cache
from typing import Any

import keras
import tensorflow as tf

from recurra.pipeline.job import TrainingOptions
from recurra.pipeline.training.devices import Devices
from recurra.pipeline.training.gradients import Batch, Gradients, Scores, Totals
from recurra.pipeline.training.network import Network
from recurra.pipeline.training.parts import Parts

# Lower than is usual, as the loss is a sum over rows.
_FIRST_LOSS_SCALE = 2.0**8
_LOSS_SCALES = (2.0**-16, 2.0**24)
_STEPS_TO_DOUBLE_THE_SCALE = 200

_gradients_of = lru_cache(1)(Gradients)  # So that a refit compiles nothing again.


class _Optimizer(keras.optimizers.AdamW):
    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        """Nothing to do: gradients are summed first, so that clipping sees the whole batch."""
        return grads_and_vars


class Steps:
    """`train` and `validate` take the whole batch of all replicas, and return its totals."""

    def __init__(
        self,
        model: keras.Model,
        scores: Scores,
        devices: Devices,
        batch_spec: Any,
        batch_size: int,
        options: TrainingOptions,
        held_out_spec: Any = None,
    ) -> None:
        self._parts = Parts(devices.strategy, options.micro_batches)
        self._batch_size = batch_size
        self._clip_norm = options.clip_norm
        self._gradients = _gradients_of(model, scores)
        self._carried = model.carried if isinstance(model, Network) else None
        self.loss_scale = None
        with devices.strategy.scope():
            self._optimizer = _Optimizer(weight_decay=options.weight_decay, name="adamw")
            self._optimizer.exclude_from_weight_decay(var_names=["bias"])
            self._optimizer.build(model.trainable_variables)
            if options.precision == "mixed_float16":  # Where small gradients would be zero.
                self.loss_scale = tf.Variable(_FIRST_LOSS_SCALE, trainable=False)
        self.variables = [*model.weights, *self._optimizer.variables]  # All that a step changes.
        self.variables += [v for v in (self._carried, self.loss_scale) if v is not None]
        # Compiling fuses the update's many small ops, but cannot span mirrored variables.
        alone = devices.strategy is tf.distribute.get_strategy()
        compiled = tf.function(self._apply, jit_compile=True, autograph=False)
        self._update = compiled if alone else self._apply

        def traced(function: Any, *specs: Any) -> Any:
            """Once for all shapes, but for a TPU once for each."""
            return tf.function(function, None if devices.kind == "tpu" else specs, autograph=False)

        rate, seed = tf.TensorSpec([], tf.float32), tf.TensorSpec([2], tf.int32)
        self.train = traced(self._train, batch_spec, rate, seed)
        self.validate = traced(self._validate, held_out_spec or batch_spec)

    def _train(self, batch: Batch, learning_rate: tf.Tensor, seed: tf.Tensor) -> Totals:
        self._optimizer.learning_rate.assign(learning_rate)
        loss_scale = None if self.loss_scale is None else tf.convert_to_tensor(self.loss_scale)

        def of_part(part: Batch, number: tf.Tensor) -> tuple[list[tf.Tensor], Totals]:
            its_seed = tf.random.experimental.stateless_fold_in(seed, number)
            return self._gradients(part, its_seed, loss_scale)

        def descend(sums: tuple[list[tf.Tensor], Totals]) -> tuple[tf.Tensor, Totals]:
            gradients, totals = sums
            self._update(gradients, factor := self._factor_for(gradients, loss_scale))
            return factor, totals

        factor, totals = self._parts.run(batch, of_part, descend)
        if self._carried is not None:
            self._carried.assign(totals.pop("state"))
        if self.loss_scale is not None:
            change = tf.where(factor > 0, 2 ** (1 / _STEPS_TO_DOUBLE_THE_SCALE), 0.5)
            self.loss_scale.assign(tf.clip_by_value(loss_scale * change, *_LOSS_SCALES))
        return totals

    def _factor_for(self, gradients: list[tf.Tensor], loss_scale: tf.Tensor | None) -> tf.Tensor:
        """What makes them a clipped mean. Not compiled, as XLA sums slowly and on one core."""
        # By the full global batch, so that a few leftover rows make a small step, not a noisy one.
        factor = tf.constant(1 / self._batch_size)
        if loss_scale is not None:
            factor /= loss_scale
        elif not self._clip_norm:
            return factor
        norm = tf.linalg.global_norm(gradients)
        clipped = tf.minimum(factor, self._clip_norm / norm) if self._clip_norm else factor
        # An exploded gradient can overflow before it is clipped. Then it is dropped.
        return tf.where(tf.math.is_finite(norm), clipped, 0.0)

    def _apply(self, gradients: list[tf.Tensor], factor: tf.Tensor) -> None:
        self._optimizer.apply([tf.math.multiply_no_nan(each, factor) for each in gradients])

    def _validate(self, batch: Batch) -> Totals:
        return self._parts.run(batch, lambda part, _: self._gradients.totals(part))
