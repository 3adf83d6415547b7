"""A causal pooled model, a chunk at a time, with the answers that it gives to all steps at once."""

import keras
import tensorflow as tf

from recurra.data.features import Chunk, Feature
from recurra.models import Pooling
from recurra.models.pooling import last_step
from recurra.pipeline.job import ModelOptions
from recurra.pipeline.tasks.protocol import BIDIRECTIONAL
from recurra.pipeline.training.encoder import front_end_of, stack_of, text_of
from recurra.pipeline.training.media_front_end import seen_in
from recurra.serving.export import Named
from recurra.serving.state import StateVector


def why_no_step(feature: Feature, options: ModelOptions) -> str | None:
    if (text := text_of(feature)) and len(text.signature) > 1:
        return (
            "It reads several text columns one after another, so more text in one would come "
            "before steps that it has read. Train it on one column, with model.bidirectional: "
            "false."
        )
    if seen_in(feature):
        return "It reads a whole sound, image or video at once."
    if "state" in feature.signature:
        return (
            "Its text column is called state, as is the input that carries a stream's memory. "
            "Rename the column, and train it with model.bidirectional: false."
        )
    return BIDIRECTIONAL if options.bidirectional else None


class Stream:
    """A chunk's last steps may read otherwise once more arrives, so it is pooled in two ways.

    `summary` has the steps as a longer sequence has them, and the next chunk goes on from it.
    `pooled` has them as if the sequence ended here, and gives the answer.
    """

    def __init__(self, model: keras.Model, feature: Feature, window: int | None) -> None:
        self._feature, self._window = feature, window
        self._front_end, self._stack = front_end_of(model), stack_of(model)
        (self._pooling,) = (layer for layer in model.layers if isinstance(layer, Pooling))
        self._dense = model.layers[-1]
        H = self._stack.output_size
        self._sizes = {
            "carry": feature.carry_size,
            "buffer": [2 * window * feature.step.shape[0], 1] if window else [],
            "states": list(self._stack.state_size),
            "summary": [H, 1, 1],
            "pooled": H,
        }
        self._vector = StateVector(tf.nest.flatten(self._sizes), model.get_weights())
        self.inputs = feature.signature | {"state": self._vector.spec}

    def advance(self, raw: Named) -> tuple[tf.Tensor, tf.Tensor]:
        """The outputs for all steps so far, and the next state."""
        B = tf.shape(raw["state"])[0]
        first = tf.nest.map_structure(lambda size: tf.zeros([B, size]), self._sizes)
        first["states"] = self._stack.get_initial_state(B)
        parts = self._vector.unpack(raw["state"], tf.nest.flatten(first))
        old = tf.nest.pack_sequence_as(self._sizes, parts)

        chunk, buffer = self._feature.encode_next(raw, old["carry"]), old["buffer"]
        if self._window:
            chunk, buffer = self._windows(chunk, buffer[0], buffer[1], self._window)
        else:
            steps, _ = self._front_end({"steps": chunk.steps, "mask": chunk.mask}, training=False)
            chunk = chunk._replace(steps=steps)
        steps, mask, mask_at_end, carry = chunk
        outputs, states = self._stack.run(steps, old["states"], mask, training=False)
        if self._window:
            # The open window counts for this answer, and leaves no trace in the states.
            output, _ = self._stack.advance(last_step(steps, mask_at_end), states)
            outputs = tf.where(mask[..., None], outputs, output[:, None])

        summary = self._pooling.extend(outputs, mask, old["summary"])
        pooled, *_ = self._pooling.extend(outputs, mask_at_end, old["summary"])
        # After a chunk of nothing but spaces, the text still ends where it did.
        pooled = tf.where(tf.reduce_any(mask_at_end, axis=1, keepdims=True), pooled, old["pooled"])
        new = {
            "carry": carry,
            "buffer": buffer,
            "states": states,
            "summary": summary,
            "pooled": pooled,
        }
        return self._dense(pooled), self._vector.pack(tf.nest.flatten(new))

    def _windows(
        self, chunk: Chunk, buffer: tf.Tensor, waiting: tf.Tensor, S: int
    ) -> tuple[Chunk, list[tf.Tensor]]:
        """The chunk in windows of S steps, of which the last is open until the next one starts.

        `buffer` holds the last closed window, as context, and the `waiting` steps of the open one.
        At the start the context is zeros, as the convolution's padding is.
        """
        B, T, D = tf.shape(buffer)[0], tf.shape(chunk.steps)[1], self._feature.step.shape[0]
        waiting = tf.clip_by_value(tf.cast(waiting, tf.int32), 0, S)
        # The new steps move up behind the waiting ones, and zeros follow them.
        t = tf.range(3 * S + T)[None]
        parts = [tf.reshape(buffer, [B, 2 * S, D]), chunk.steps, tf.zeros([B, 2 * S, D])]
        places = tf.where(t < S + waiting, t, t + S - waiting)
        steps = tf.gather(tf.concat(parts, axis=1), places, batch_dims=1)
        count = waiting + tf.reduce_sum(tf.cast(chunk.mask, tf.int32), axis=1, keepdims=True)
        windows, mask = self._front_end({"steps": steps, "mask": t < S + count}, training=False)

        closed = S * (tf.maximum(count - 1, 0) // S)
        buffer = tf.gather(steps, closed + tf.range(2 * S), batch_dims=1)
        kept = [tf.reshape(buffer, [B, 2 * S * D]), tf.cast(count - closed, tf.float32)]
        # Without the context. A window is closed if the one after it has a step.
        return Chunk(windows[:, 1:-1], mask[:, 2:], mask[:, 1:-1], chunk.carry), kept
