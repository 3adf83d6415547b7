"""One label a row, or any number: how each is learnt, and what a client gets."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from scipy.optimize import minimize_scalar

from recurra.data.examples import Example
from recurra.data.features.tokenising import dense
from recurra.pipeline.training.network import cross_entropy
from recurra.serving.export import Named

_TEMPERATURES = (0.25, 4.0)


class OneLabel:
    def __init__(self, classes: list[str], weights: np.ndarray) -> None:
        self._classes, self._weights = classes, weights
        self._ids = {label: index for index, label in enumerate(classes)}

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        """Class ids, with -1 for a label that training lacks."""
        return np.array([self._ids.get(str(example.target), -1) for example in examples], np.int32)

    def scores(self, logits: tf.Tensor, target: tf.Tensor, smoothing: float) -> Named:
        weights = tf.gather(np.append(np.float32(0), self._weights), target + 1)
        return {
            "loss": weights * cross_entropy(logits, tf.maximum(target, 0), smoothing),
            "accuracy": tf.cast(tf.argmax(logits, -1, tf.int32) == target, tf.float32),
        }

    def decided(self, logits: tf.Tensor) -> Named:
        return {
            "label": tf.gather(self._classes, tf.argmax(logits, axis=-1)),
            "probabilities": tf.nn.softmax(logits),
        }

    def temperature(self, logits: np.ndarray, target: np.ndarray) -> float:
        """What to divide logits by, for the lowest loss on these rows (Guo et al. 2017).

        As in Platt's method the labels are not taken as certain, since a few may all be right.
        """

        def loss(temperature: float) -> float:
            scaled = tf.constant(logits / np.float32(temperature))
            return float(np.mean(self.scores(scaled, target, 1 / (len(target) + 2))["loss"]))

        return float(minimize_scalar(loss, bounds=_TEMPERATURES, options={"xatol": 1e-3}).x)


class SeveralLabels(OneLabel):
    """Each class is decided alone. Its weight falls on the rows that have it."""

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        has = np.zeros((len(examples), len(self._classes)), bool)
        for row, example in zip(has, examples, strict=True):
            row[[self._ids[label] for label in example.target if label in self._ids]] = True
        return has

    def scores(self, logits: tf.Tensor, target: tf.Tensor, smoothing: float) -> Named:
        truth = tf.cast(target, tf.float32)
        # Spread over the classes, or a rare one would get more from it than from its own rows.
        wanted = (1 - smoothing) * truth + smoothing / max(2, len(self._classes))
        nats = tf.nn.sigmoid_cross_entropy_with_logits(wanted, logits)
        return {
            "loss": tf.reduce_sum(tf.where(target, self._weights, 1.0) * nats, axis=1),
            "accuracy": tf.cast(tf.reduce_all((logits > 0) == target, axis=1), tf.float32),
        }

    def decided(self, logits: tf.Tensor) -> Named:
        labels = tf.ragged.boolean_mask(
            tf.broadcast_to(self._classes, tf.shape(logits)), logits > 0
        )
        return {
            "labels": dense(labels, labels.flat_values),
            "labels_count": tf.cast(labels.row_lengths(), tf.int32),
            "probabilities": tf.sigmoid(logits),
        }
