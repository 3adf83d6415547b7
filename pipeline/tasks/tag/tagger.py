"""The tagger's model: scores for each tag at each step, and the choice among them."""

import keras
import numpy as np
import tensorflow as tf

from recurra.data.features import Feature
from recurra.models import CRF
from recurra.pipeline.tasks.tag.options import Job
from recurra.pipeline.training.encoder import encoder
from recurra.pipeline.training.network import (
    Network,
    by_step,
    cross_entropy,
    steps_and_mask,
    target_ids,
)
from recurra.serving.export import Named


class Tagger(Network):
    """Without `model.crf`, a CRF with no learnt transitions still rules out illegal ones."""

    def __init__(
        self, feature: Feature, job: Job, legal: np.ndarray, weights: np.ndarray, usual_steps: float
    ) -> None:
        """`legal` is as the CRF layer takes it, and `weights` has one for each tag."""
        inputs, outputs, _ = encoder(feature, job, return_sequences=True)
        dense = keras.layers.Dense(len(weights))
        super().__init__(
            keras.Model(inputs, dense(keras.layers.Dropout(job.model.dropout)(outputs)))
        )
        self.dense, self.crf = dense, None
        if job.model.crf or not legal.all():
            self.crf = CRF(legal.tolist(), trainable=bool(job.model.crf))
            self.crf.build((None, None, len(weights)))
        self._learns_transitions = job.model.crf
        self._tag_weights, self._usual_steps = weights, usual_steps

    def call(self, batch: Named, training: bool = False) -> Named:
        scores, mask = self.encoder(steps_and_mask(batch), training=training), batch["mask"]
        tags, counts = target_ids(batch["target"])
        figures = {} if training else {"error": self.choose(scores, mask)["tags"] != tags}
        if not self._learns_transitions:
            figures["loss"] = cross_entropy(scores, tags)
        weights = tf.where(counts, tf.gather(self._tag_weights, tags), 0.0)
        figures = by_step(figures, weights, self._usual_steps)
        if self.crf and self._learns_transitions:
            likelihood = self.crf.log_likelihood(scores, tf.where(counts, tags, -1), mask)
            figures["loss"] = -likelihood / self._usual_steps
        return figures

    def choose(self, scores: tf.Tensor, mask: tf.Tensor) -> Named:
        """Each step's tag, and the probability that it has that one."""
        if self.crf:
            tags = tf.maximum(self.crf.decode(scores, mask), 0)
            probabilities = self.crf.marginals(scores, mask)
        else:
            tags, probabilities = tf.argmax(scores, 2, tf.int32), tf.nn.softmax(scores)
        confidences = tf.gather(probabilities, tags, batch_dims=2)
        return {"tags": tf.where(mask, tags, 0), "confidences": tf.where(mask, confidences, 0.0)}
