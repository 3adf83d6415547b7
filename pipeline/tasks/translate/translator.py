"""The encoder and the decoder. Training and the search both go through `decode`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from recurra.data.features import Feature
from recurra.data.features.written import BOUNDARY
from recurra.models import Attention, Recurrent
from recurra.models.pooling import last_step
from recurra.pipeline.tasks.translate.options import Job
from recurra.pipeline.training.encoder import encoder, recurrent_layer
from recurra.pipeline.training.network import (
    Network,
    by_step,
    cross_entropy,
    steps_and_mask,
    target_ids,
)
from recurra.serving.export import Named

States = list[list[tf.Tensor]]  # Those of each layer.
Recur = Callable[[Recurrent, tf.Tensor, list[tf.Tensor]], tuple[tf.Tensor, list[tf.Tensor]]]


class Source(NamedTuple):
    steps: tf.Tensor  # [B, S, H]
    mask: tf.Tensor
    keys: list[tf.Tensor]  # For each layer's attention.
    summary: tf.Tensor  # [B, 1, embedding]


class Translator(Network):
    """Each layer of the decoder attends, and the next reads what it found.

    So a layer knows where the one below has looked, and yet runs over all steps in one fast loop.
    The source's summary is added to every input, which suits any cell, whatever its states are.
    """

    def __init__(self, feature: Feature, job: Job, embedding: Any, usual_steps: float) -> None:
        """`embedding` makes vectors of what was written, and its `logits` score what comes next."""
        options = job.model
        inputs, outputs, mask = encoder(feature, job, return_sequences=True)
        super().__init__(keras.Model(inputs, [outputs, mask]))
        self.embedding = embedding
        self.dropout = keras.layers.Dropout(options.dropout)
        self.summarised = dense(options.embedding, 2 * outputs.shape[2])
        self.decoder = [recurrent_layer(job, True) for _ in range(options.decoder_layers)]
        width, H = options.embedding, self.decoder[0].output_size
        self.attentions = []
        if options.attention != "none":
            self.narrowed = dense(H, outputs.shape[2])
            self.attentions = [Attention(options.attention) for _ in self.decoder]
        for attention in self.attentions:
            attention.build((None, None, H), (None, None, H))
        for layer in self.decoder:
            layer.build((None, None, width))
            width = 2 * H if self.attentions else H
        self.joined = dense(options.embedding, width)
        self._smoothing, self._usual_steps = job.training.label_smoothing, usual_steps

    def call(self, batch: Named, training: bool = False) -> Named:
        ids, counts = target_ids(batch["target"])
        logits, _ = self.forced(self.read(batch, training), ids, counts, training)
        scores = {"loss": cross_entropy(logits, ids, self._smoothing)}
        if not training:
            scores["error"] = tf.argmax(logits, 2, tf.int32) != ids
        return by_step(scores, counts, self._usual_steps)

    def read(self, inputs: Named, training: bool = False) -> Source:
        steps, mask = self.encoder(steps_and_mask(inputs), training=training)
        steps = self.dropout(steps, training=training)
        summary = self.summarised(tf.concat([steps[:, 0], last_step(steps, mask)], axis=1))
        steps = self.narrowed(steps) if self.attentions else steps
        return Source(steps, mask, [each.keys(steps) for each in self.attentions], summary[:, None])

    def forced(
        self, source: Source, ids: tf.Tensor, mask: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The logits and the attention at each of `ids`, after the true ones before it."""
        before = tf.pad(ids[:, :-1], [[0, 0], [1, 0]], constant_values=BOUNDARY)
        logits, _, weights = self.decode(
            source,
            before,
            self.first_states(tf.shape(ids)[0]),
            lambda layer, x, states: layer.run(x, states, mask, training),
            training,
        )
        return logits, weights

    def first_states(self, rows: tf.Tensor) -> States:
        return [layer.get_initial_state(rows) for layer in self.decoder]

    def decode(
        self, source: Source, ids: tf.Tensor, states: States, recur: Recur, training: bool = False
    ) -> tuple[tf.Tensor, States, tf.Tensor | None]:
        """`ids` [B, Q] are steps in time or beams side by side, as `recur` takes them."""
        x = self.dropout(self.embedding(ids), training=training) + source.summary
        next_states, weights = [], None
        for depth, layer in enumerate(self.decoder):
            x, its_states = recur(layer, x, states[depth])
            next_states.append(its_states)
            if self.attentions:
                attend = self.attentions[depth].attend
                found, weights = attend(x, source.steps, source.keys[depth], source.mask)
                x = tf.concat([x, found], axis=2)
            x = self.dropout(x, training=training)
        return self.embedding.logits(self.joined(x)), next_states, weights


def dense(units: int, width: int) -> keras.layers.Dense:
    layer = keras.layers.Dense(units)
    layer.build((None, width))
    return layer
