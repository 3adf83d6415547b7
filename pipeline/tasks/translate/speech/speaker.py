"""The translator, with groups of frames in the place of tokens.

A target step holds the frames of one group side by side, and then 1 if it is the last.
"""

import keras
import numpy as np
import tensorflow as tf

from recurra.data.features import Feature
from recurra.pipeline.tasks.translate.options import Job
from recurra.pipeline.tasks.translate.translator import Source, Translator, dense
from recurra.pipeline.training.network import by_step
from recurra.serving.export import Named

BANDS = 64
FRAMES_A_STEP = 4

_WIDTH = FRAMES_A_STEP * BANDS + 1
_TURNS_A_STEP = np.geomspace(1, 0.01, 12, dtype=np.float32)
_WEIGHT_OF_STOP = 0.2


class Clock(keras.layers.Layer):
    """The decoder reads the time, not its last frame, on which it would learn to lean and stick."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widened, self.logits = dense(width, 2 * len(_TURNS_A_STEP)), dense(_WIDTH, width)
        self.built = True

    def call(self, times: tf.Tensor) -> tf.Tensor:
        angles = tf.cast(times, tf.float32)[..., None] * _TURNS_A_STEP
        return self.widened(tf.concat([tf.sin(angles), tf.cos(angles)], axis=2))


class Speaker(Translator):
    def __init__(self, feature: Feature, job: Job, usual_steps: float) -> None:
        super().__init__(feature, job, Clock(job.model.embedding), usual_steps)

    def call(self, batch: Named, training: bool = False) -> Named:
        counts = ~tf.math.is_nan(batch["target"][..., 0])
        truth = tf.where(counts[..., None], batch["target"], 0.0)
        said = self._said(self.read(batch, training), counts, training)
        error = tf.reduce_mean(tf.abs(said - truth)[..., :-1], axis=2)
        stop = tf.nn.sigmoid_cross_entropy_with_logits(truth[..., -1], said[..., -1])
        scores = {"loss": error + _WEIGHT_OF_STOP * stop, "error": error}
        return by_step(scores, counts, self._usual_steps)

    def speak(self, source: Source, most_steps: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Frames [B, T, BANDS], how many each row has, and whether it stopped by itself.

        It stops once it would more likely have stopped than not.
        """
        allowed = tf.sequence_mask(most_steps)
        said = self._said(source, allowed, training=False)
        goes_on = tf.math.cumprod(tf.sigmoid(-said[..., -1]), axis=1) > 0.5
        counts = 1 + tf.reduce_sum(tf.cast(goes_on & allowed, tf.int32), axis=1)
        lengths = FRAMES_A_STEP * tf.minimum(counts, most_steps)
        frames = tf.reshape(said[..., :-1], [tf.size(counts), -1, BANDS])
        return frames[:, : tf.reduce_max(lengths)], lengths, counts <= most_steps

    def _said(self, source: Source, mask: tf.Tensor, training: bool) -> tf.Tensor:
        times = tf.zeros_like(mask, tf.int32) + tf.range(tf.shape(mask)[1])
        return self.forced(source, times + 1, mask, training)[0]
