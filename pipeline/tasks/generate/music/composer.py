"""The model that foretells which keys are down at each next step."""

import keras
import numpy as np
import tensorflow as tf

from recurra.data.features import Feature
from recurra.media.music import KEYS
from recurra.pipeline.tasks.generate.options import Job
from recurra.pipeline.training.encoder import model_inputs, recurrent_stack, stack_of
from recurra.pipeline.training.network import Network, by_step
from recurra.serving.export import Named


class Composer(Network):
    """A key's logit has a part of its own if it is down now, so that holding it needs no memory."""

    def __init__(self, feature: Feature, job: Job, shares: np.ndarray, usual_steps: float) -> None:
        """`shares` are of the steps at which each key is down, which is where the model starts."""
        inputs = model_inputs(feature)
        stack = recurrent_stack(job, return_sequences=True)
        super().__init__(keras.Model(inputs, stack(inputs["steps"], mask=inputs["mask"])))
        self.stack, self.dropout = stack_of(self), keras.layers.Dropout(job.model.dropout)
        self.head = keras.layers.Dense(2 * KEYS)
        self.head.build((None, stack.output_size))
        self.head.bias.assign(np.append(np.log(shares / (1 - shares)), np.zeros(KEYS)))
        self._usual_steps, self._share_transposed = usual_steps, job.model.transpose
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, batch: Named, training: bool = False) -> Named:
        if training and self._share_transposed:
            batch = batch | {"steps": self._transposed(batch["steps"])}
        nats, counts = self.surprise(batch, training)
        if not training:  # As `cross_entropy` is.
            counts &= tf.range(tf.shape(counts)[1]) > 0
        return by_step({"loss": nats}, counts, self._usual_steps)

    def _transposed(self, steps: tf.Tensor) -> tf.Tensor:
        """Some of the pieces, each by up to half an octave."""
        lots = keras.random.uniform((2, tf.shape(steps)[0]), seed=self.seed_generator)
        shifts = tf.where(lots[0] < self._share_transposed, tf.cast(12 * lots[1], tf.int32) - 6, 0)
        moves = tf.one_hot(tf.range(KEYS) + shifts[:, None], KEYS)
        return tf.concat([steps[..., :KEYS] @ moves, steps[..., KEYS:]], axis=2)

    def surprise(self, inputs: Named, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """The nats [B, T] of each step of the music, and which steps are real."""
        steps, mask = inputs["steps"][:, :-1], inputs["mask"][:, 1:]
        states = self.stack.get_initial_state(tf.shape(mask)[0])
        outputs, _ = self.stack.run(steps, states, mask, training)
        logits = self.logits(self.dropout(outputs, training=training), steps[..., :KEYS])
        nats = tf.nn.softplus(logits) - logits * inputs["steps"][:, 1:, :KEYS]
        return tf.linalg.matvec(nats, tf.ones(KEYS)), mask

    def logits(self, outputs: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        if_up, if_down = tf.split(self.head(outputs), 2, axis=-1)
        return if_up + keys * if_down
