"""The model that foretells each next token."""

import keras
import tensorflow as tf

from recurra.data.features import Feature
from recurra.models import TwoWayEmbedding
from recurra.pipeline.tasks.generate.options import Job
from recurra.pipeline.training.encoder import front_end_of, model_inputs, recurrent_stack, stack_of
from recurra.pipeline.training.network import (
    Network,
    by_step,
    cross_entropy,
    steps_and_mask,
    target_ids,
)
from recurra.serving.export import Named


class LanguageModel(Network):
    def __init__(self, feature: Feature, job: Job, usual_steps: float, tracks: int) -> None:
        """With `tracks`, so many rows of a running text carry their states between batches."""
        options, inputs = job.model, model_inputs(feature)
        assert options.embedding
        embedding = TwoWayEmbedding(feature.size, options.embedding, options.tied)
        steps, has_static = inputs["steps"], bool(feature.step.shape.rank)
        x = embedding(keras.ops.cast(steps[:, :, 0], "int32") if has_static else steps)
        x = keras.layers.Dropout(options.dropout)(x)
        x = keras.ops.concatenate([x, steps[:, :, 1:]], axis=2) if has_static else x
        # A batch of tracks is one window, at whose end the gradient stops anyway.
        uncut = job.with_values(training={"truncate_every": None})
        stack = recurrent_stack(uncut if tracks else job, return_sequences=True)
        super().__init__(keras.Model(inputs, stack(x, mask=inputs["mask"])))

        self.front_end, self.stack, self.embedding = front_end_of(self), stack_of(self), embedding
        self.dropout = keras.layers.Dropout(options.dropout)
        self.narrowed = keras.layers.Identity()
        if stack.output_size != options.embedding:
            self.narrowed = keras.layers.Dense(options.embedding, use_bias=False)
        self.narrowed.build((None, stack.output_size))
        self._usual_steps = usual_steps
        if tracks:
            self.carried = tf.Variable(tf.zeros([tracks, sum(stack.state_size)]), trainable=False)

    def call(self, batch: Named, training: bool = False) -> Named:
        states = self.stack.get_initial_state(tf.shape(batch["mask"])[0])
        if "track" in batch:
            kept = tf.split(tf.gather(self.carried, batch["track"]), list(self.stack.state_size), 1)
            is_new = batch["is_new"][:, None]
            states = [tf.where(is_new, *pair) for pair in zip(states, kept, strict=True)]
        outputs, states = self.read(batch, states, training)
        ids, counts = target_ids(batch["target"])
        loss = cross_entropy(self.logits(self.dropout(outputs, training=training)), ids)
        scores = by_step({"loss": loss}, counts, self._usual_steps)
        if self.carried is not None and "track" in batch:
            own = tf.concat(states, 1) * batch["weight"][:, None]  # A filler row repeats a track.
            scores["state"] = tf.scatter_nd(batch["track"][:, None], own, self.carried.shape)
        return scores

    def read(
        self, inputs: Named, states: list[tf.Tensor], training: bool = False
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        x, mask = self.front_end(steps_and_mask(inputs), training=training)
        return self.stack.run(x, states, mask, training)

    def read_one(
        self, step: tf.Tensor, states: list[tf.Tensor]
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        inputs = {"steps": step[:, None], "mask": tf.ones([tf.shape(step)[0], 1], tf.bool)}
        return self.stack.advance(self.front_end(inputs, training=False)[0][:, 0], states)

    def logits(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.embedding.logits(self.narrowed(outputs))
