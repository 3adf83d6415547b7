"""The composer's batches and its signatures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.features.roll import RollFeature
from recurra.data.splits import Splits
from recurra.limits import MAX_WRITTEN_TOKENS
from recurra.media.music import KEYS, to_midi
from recurra.models.pooling import last_step
from recurra.pipeline.tasks.generate.music.composer import Composer
from recurra.pipeline.tasks.generate.music.pictures import rolls_picture
from recurra.pipeline.tasks.generate.options import Job
from recurra.pipeline.tasks.generate.signatures import sampling_endpoints
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.training.network import uniform_lots
from recurra.serving.export import Endpoint, Named, checked, usual_options
from recurra.serving.names import PLAYING
from recurra.serving.servable import Servable
from recurra.serving.state import StateVector

_RULES = f"temperature must be at least 0, and max_steps from 0 to {MAX_WRITTEN_TOKENS:,}"
_COLDEST = 1e-6
_EXACT_IN_FLOAT32 = 2**24
_SECONDS_A_CHANGE = 0.3  # Rolls have no tempo, so samples get one at which notes move at ease.
_TEMPERATURES_SHOWN = (0.8, 0.9, 1.0)
_STEPS_PROMPTED = 16


class Opening(RollFeature):
    """Its first step is a rest, from which the music's first is foretold."""

    def encode(self, raw: Named) -> tuple[tf.Tensor, tf.Tensor]:
        steps, mask = super().encode(raw)
        first = [[0, 0], [1, 0]]
        return tf.pad(steps, [*first, [0, 0]]), tf.pad(mask, first, constant_values=True)


class Task(BaseTask):
    no_step = None
    scored_signature = "score"

    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        self._job, self._splits, self._feature = job, splits, feature
        rolls = [example.input for example in splits.train.sample]
        joined = np.concatenate(rolls)
        self._shares = (joined.sum(axis=0) + 0.5) / (len(joined) + 1)
        self._usual_steps = len(joined) / len(rolls)
        changes = max(0.2, (joined[1:] != joined[:-1]).any(axis=1).mean())
        self.legend = {"seconds_a_step": round(_SECONDS_A_CHANGE * changes, 2)}
        self.state = {}

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        """Unused, as each step is the target of the one before."""
        return np.zeros(len(examples), np.float32)

    def build_model(self) -> Composer:
        return Composer(self._feature, self._job, self._shares, self._usual_steps)

    def endpoints(self, model: Composer) -> dict[str, Endpoint]:
        stack = model.stack
        sizes = [stack.output_size, KEYS, 1]  # The last output and keys, and the steps drawn.
        vector = StateVector([*stack.state_size, *sizes], model.get_weights())

        def go_on(given: Named) -> Named:
            steps, mask, B = given["steps"], given["mask"], tf.shape(given["mask"])[0]
            parts = [*stack.get_initial_state(B), *(tf.zeros([B, size]) for size in sizes)]
            if "state" in given:
                parts = vector.unpack(given["state"], parts)
                is_new = tf.reduce_all(given["state"] == 0, axis=1, keepdims=True)
                mask = tf.concat([is_new, mask[:, 1:]], axis=1)
            *states, output, keys, drawn = parts
            outputs, states = stack.run(steps, states, mask, False)
            has_read = tf.reduce_any(mask, 1, keepdims=True)
            output = tf.where(has_read, last_step(outputs, mask), output)
            keys = tf.where(has_read, last_step(steps, mask)[:, :KEYS], keys)
            options = usual_options(PLAYING, B) | given
            roll, parts = _played(
                model, [*states, output, keys, drawn], steps[:, 0, KEYS:], options
            )
            answer = {"roll": roll, "length": tf.cast(options["max_steps"], tf.int32)}
            return answer | ({"state": vector.pack(parts)} if "state" in given else {})

        def likelihood(inputs: Named) -> Named:
            nats, counts = (each[:, 1:] for each in model.surprise(inputs))
            total = tf.reduce_sum(tf.cast(tf.where(counts, nats, 0.0), tf.float64), axis=1)
            return {"log_probability": -total, "steps": tf.reduce_sum(tf.cast(counts, tf.int32), 1)}

        return sampling_endpoints(self._feature, PLAYING, go_on, likelihood)

    def illustrate(
        self, model: Composer, servable: Servable, predictions: Mapping[str, Any], folder: Path
    ) -> dict[str, dict[int, float]]:
        example = self._splits.validation[0]
        prompt = example.input[:_STEPS_PROMPTED]
        asked = example.instance(self._feature.signature) | {"roll": prompt, "length": len(prompt)}
        requests = [asked | {"temperature": each} for each in _TEMPERATURES_SHOWN]
        rolls = {}
        for request, answer in zip(requests, servable.run(requests, "sample"), strict=True):
            temperature, roll = request["temperature"], np.concatenate([prompt, answer["roll"]])
            midi = to_midi(roll, self.legend["seconds_a_step"])
            (folder / f"sample_at_{temperature}.mid").write_bytes(midi)
            rolls[f"Sampled at a temperature of {temperature}"] = roll
        rolls["The validation piece itself"] = example.input[: len(roll)]
        rolls_picture(rolls, len(prompt)).savefig(folder / "samples.png", dpi=110)
        return {}


def _played(
    model: Composer, parts: list[tf.Tensor], static: tf.Tensor, options: Named
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """The next steps [B, T, KEYS], and the `parts` of the state after them."""
    temperature, most = options["temperature"], options["max_steps"]
    is_valid = (temperature >= 0) & (most >= 0) & (most <= MAX_WRITTEN_TOKENS)
    most = checked(most, is_valid & tf.math.is_finite(temperature), _RULES)

    def advance(t: tf.Tensor, parts: list[tf.Tensor], found: tf.TensorArray) -> tuple:
        *states, output, keys, drawn = parts
        logits = model.logits(output, keys) / tf.maximum(temperature, _COLDEST)[:, None]
        places = KEYS * tf.cast(drawn, tf.int64) + np.arange(KEYS)
        lots = uniform_lots(tf.repeat(options["seed"], KEYS), tf.reshape(places, [-1]))
        goes_on = (tf.cast(t, tf.int64) < most)[:, None]
        keys = tf.cast(goes_on & (tf.reshape(lots, [-1, KEYS]) < tf.sigmoid(logits)), tf.float32)
        output, states = model.stack.advance(tf.concat([keys, static], axis=1), states)
        pairs = zip([*states, output, keys, (drawn + 1) % _EXACT_IN_FLOAT32], parts, strict=True)
        parts = [tf.ensure_shape(tf.where(goes_on, new, old), old.shape) for new, old in pairs]
        return t + 1, parts, found.write(t, keys)

    T = tf.cast(tf.maximum(tf.reduce_max(most), 1), tf.int32)
    found = tf.TensorArray(tf.float32, T, element_shape=[None, KEYS])
    _, parts, found = tf.while_loop(lambda t, *_: t < T, advance, (0, parts, found))
    return tf.cast(tf.transpose(found.stack(), [1, 0, 2]), tf.int32), parts
