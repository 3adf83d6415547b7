"""Models that score a batch themselves, as their loss needs their weights or their targets."""

from collections.abc import Callable

import keras
import tensorflow as tf

from recurra.data.batching import MOST_STEPS_IN_BATCH
from recurra.data.features import Feature
from recurra.serving.export import Named

_MOST_LOGITS = 1 << 26


class Network(keras.Model):
    """It is called on a whole batch, and returns what `BaseTask.scores` describes.

    With `carried`, it also returns a `state` of that shape, which is zero but for its own rows. The
    sum of those is `carried` at the next step.
    """

    carried: tf.Variable | None = None

    def __init__(self, encoder: keras.Model) -> None:
        """`encoder` reads `steps` and `mask`, and holds the recurrent stack."""
        super().__init__()
        self.encoder = encoder
        self.built = True


def most_steps_for(tokens: int) -> int:
    """In a batch that has a logit for each of so many tokens at each step."""
    return min(MOST_STEPS_IN_BATCH, _MOST_LOGITS // tokens)


def steps_and_mask(batch: Named) -> Named:
    return {"steps": batch["steps"], "mask": batch["mask"]}


def target_ids(target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """From [B, T, 1], which is NaN where it does not count: the ids, and which of them count."""
    counts = ~tf.math.is_nan(target[..., 0])
    return tf.cast(tf.where(counts, target[..., 0], 0.0), tf.int32), counts


def cross_entropy(logits: tf.Tensor, ids: tf.Tensor, smoothing: float = 0.0) -> tf.Tensor:
    """In few passes over the logits, which can be most of a batch's values."""
    V, wanted = logits.shape[-1], tf.reshape(ids, [-1])

    @tf.custom_gradient
    def of_rows(rows: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        highest = tf.reduce_max(rows, axis=1)
        odds = tf.exp(rows - highest[:, None])
        total = tf.linalg.matvec(odds, tf.ones(V))  # Five times as fast as a sum, under XLA.
        true = (1 - smoothing) * tf.gather(rows, wanted, batch_dims=1)
        if smoothing:
            true += tf.linalg.matvec(rows, tf.fill([V], smoothing / V))

        def gradient(d: tf.Tensor) -> tf.Tensor:
            truth = tf.one_hot(
                wanted, V, 1 - smoothing + smoothing / V, smoothing / V, dtype="float32"
            )
            return odds * (d / total)[:, None] - truth * d[:, None]

        return tf.math.log(total) + highest - true, gradient

    return tf.reshape(of_rows(tf.reshape(logits, [-1, V])), tf.shape(ids))


def by_step(scores: Named, weights: tf.Tensor, usual_steps: float) -> Named:
    """Scores [B, T], so that they are averaged over steps, whatever row those are in."""
    weights = tf.cast(weights, tf.float32) / usual_steps
    return {
        name: tf.reduce_sum(weights * tf.cast(score, tf.float32), axis=1)
        for name, score in (scores | {"weight": 1.0}).items()
    }


def uniform_lots(seeds: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """From 0 to 1, by a hash, as TensorFlow's generators take one seed for a whole batch."""
    hashed = tf.bitcast(tf.fingerprint(tf.stack([seeds, places], axis=1)), tf.int64)
    return tf.cast(hashed % 2**24, tf.float32) / 2**24


def encoding_of(feature: Feature) -> Callable[[Named], Named]:
    """From raw inputs to `steps` and `mask`."""
    return lambda raw: dict(zip(("steps", "mask"), feature.encode(raw), strict=True))
