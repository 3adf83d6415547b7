"""The model that scores each token, and the blank, at each step."""

import keras
import tensorflow as tf

from recurra.data.features import Feature
from recurra.data.features.vocabulary import UNKNOWN
from recurra.pipeline.tasks.transcribe.ctc import BLANK, best_path, ctc_loss, edit_distance
from recurra.pipeline.tasks.transcribe.options import Job
from recurra.pipeline.training.encoder import encoder
from recurra.pipeline.training.network import Network, steps_and_mask, target_ids
from recurra.serving.export import Named

_BANNED = -1e4


class Transcriber(Network):
    def __init__(self, feature: Feature, job: Job, tokens: int, usual_tokens: float) -> None:
        inputs, outputs, mask = encoder(feature, job, return_sequences=True)
        logits = keras.layers.Dense(tokens)(keras.layers.Dropout(job.model.dropout)(outputs))
        super().__init__(keras.Model(inputs, [logits, mask]))
        self._usual_tokens = usual_tokens

    def call(self, batch: Named, training: bool = False) -> Named:
        """Scores are averaged over tokens, so that `error` is their error rate."""
        ids, _ = target_ids(batch["target"])
        logits, mask = self.encoder(steps_and_mask(batch), training=training)
        scores = {
            "loss": ctc_loss(logits, mask, ids),
            "weight": tf.maximum(tf.reduce_sum(tf.cast(ids != BLANK, tf.float32), axis=1), 1),
        }
        if not training:
            scores["error"] = edit_distance(best_path(known_only(logits), mask), ids)
        return {name: tf.cast(s, tf.float32) / self._usual_tokens for name, s in scores.items()}


def known_only(logits: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.range(logits.shape[2]) == UNKNOWN, _BANNED, logits)
