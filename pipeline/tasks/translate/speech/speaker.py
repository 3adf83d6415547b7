"""The translator, with groups of frames in the place of tokens, as in Tacotron (Wang et al. 2017).

A target step holds the frames of one group side by side, and then 1 if it is the last.
"""

import keras
import tensorflow as tf

from recurra.data.features import Feature
from recurra.pipeline.tasks.translate.options import Job
from recurra.pipeline.tasks.translate.translator import Source, States, Translator, dense
from recurra.pipeline.training.network import by_step
from recurra.serving.export import Named

BANDS = 64
FRAMES_A_STEP = 4

_WIDTH = FRAMES_A_STEP * BANDS + 1
_BOTTLENECK = 32
_WEIGHT_OF_STOP = 3.0


class _FrameEmbedding(keras.layers.Layer):
    """It passes on so little of the last frame that the decoder must go by the text."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrowed, self.widened = dense(_BOTTLENECK, BANDS), dense(width, _BOTTLENECK)
        self.dropout, self.logits = keras.layers.Dropout(0.5), dense(_WIDTH, width)
        self.built = True

    def call(self, steps: tf.Tensor, training: bool = False) -> tf.Tensor:
        last_frame = self.dropout(steps[..., -1 - BANDS : -1], training=training)
        return self.widened(self.dropout(tf.nn.relu(self.narrowed(last_frame)), training=training))


class Speaker(Translator):
    def __init__(self, feature: Feature, job: Job, usual_steps: float) -> None:
        super().__init__(feature, job, _FrameEmbedding(job.model.embedding), usual_steps)

    def call(self, batch: Named, training: bool = False) -> Named:
        counts = ~tf.math.is_nan(batch["target"][..., 0])
        truth = tf.where(counts[..., None], batch["target"], 0.0)
        said, _ = self.forced(self.read(batch, training), truth, counts, training)
        error = tf.reduce_mean(tf.abs(said - truth)[..., :-1], axis=2)
        stop = tf.nn.weighted_cross_entropy_with_logits(
            truth[..., -1], said[..., -1], _WEIGHT_OF_STOP
        )
        # Where a take ends is partly chance, so the frames alone choose the best epoch.
        return by_step({"loss": error + 0.2 * stop, "error": error}, counts, self._usual_steps)

    def speak(self, source: Source, most_steps: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Frames [B, T, BANDS], how many each row has, and whether it stopped by itself."""
        B = tf.size(most_steps)

        def one_step(layer: keras.Layer, x: tf.Tensor, states: list[tf.Tensor]) -> tuple:
            output, states = layer.advance(x[:, 0], states)
            return output[:, None], states

        def advance(
            said: tf.Tensor, counts: tf.Tensor, has_ended: tf.Tensor, states: States
        ) -> tuple:
            step, states, _ = self.decode(source, said[:, -1:], states, one_step)
            goes_on = ~has_ended & (counts < most_steps)
            has_ended |= goes_on & (step[:, 0, -1] > 0)
            return (
                tf.concat([said, step], 1),
                counts + tf.cast(goes_on, tf.int32),
                has_ended,
                states,
            )

        rest = tf.zeros([B], tf.int32), tf.zeros([B], tf.bool), self.first_states(B)
        said, counts, has_ended, _ = tf.while_loop(
            lambda _, counts, has_ended, __: tf.reduce_any(~has_ended & (counts < most_steps)),
            advance,
            (tf.zeros([B, 1, _WIDTH]), *rest),
            (tf.TensorShape([None, None, _WIDTH]), *tf.nest.map_structure(lambda x: x.shape, rest)),
        )
        return tf.reshape(said[:, 1:, :-1], [B, -1, BANDS]), FRAMES_A_STEP * counts, has_ended
