"""The language model's batches and its signatures."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.data.batching import Batches
from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.features.static import without_static
from recurra.data.features.written import BOUNDARY
from recurra.data.splits import Splits
from recurra.data.tracks import track_batches
from recurra.models.pooling import last_step
from recurra.pipeline.spreadsheet import write_csv
from recurra.pipeline.tasks.generate.examples import is_running
from recurra.pipeline.tasks.generate.language_model import LanguageModel
from recurra.pipeline.tasks.generate.options import Job
from recurra.pipeline.tasks.generate.prompt import Prompt
from recurra.pipeline.tasks.generate.sampling import Position, sample
from recurra.pipeline.tasks.generate.signatures import sampling_endpoints
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.training.network import cross_entropy, most_steps_for
from recurra.serving.export import Endpoint, Named, usual_options
from recurra.serving.names import SAMPLING
from recurra.serving.servable import Servable
from recurra.serving.state import StateVector

_ROWS_MEASURED = 2000
_STEPS_SCORED_AT_ONCE = 512
_EXACT_IN_FLOAT32 = 2**24
_TEMPERATURES_SHOWN = (0.5, 0.8, 1.0)
_ROWS_SHOWN = 4


class Task(BaseTask):
    no_step = None
    scored_signature = "score"

    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        self._job, self._splits, self._feature = job, splits, feature
        prompt = without_static(feature)
        assert isinstance(prompt, Prompt)
        self._written, self._is_running = prompt.written, is_running(splits)
        self.legend = self.state = {"tokens": job.data.tokens, "is_running": self._is_running}
        self.most_steps = most_steps_for(feature.size)

    def targets(self, examples: Sequence[Example]) -> list[np.ndarray]:
        texts = [example.input[0] for example in examples]
        return self._written.targets(texts, np.nan if self._is_running else BOUNDARY)

    def own_batches(self) -> Batches | None:
        if not self._is_running:
            return None
        parts = self._splits.train.map_parts(lambda part: np.concatenate(self.targets(part)))
        ids = np.concatenate([part[~np.isnan(part)].astype(np.int32) for part in parts])
        options = self._job.training
        return track_batches(
            ids, options.batch_size or 1, options.truncate_every or 1, options.seed
        )

    def build_model(self) -> LanguageModel:
        if self._is_running:
            steps = float(self._job.training.truncate_every or 1)
            tracks = self._job.training.batch_size or 1
        else:
            targets = self.targets(self._splits.train.at_most(_ROWS_MEASURED))
            steps, tracks = sum(map(len, targets)) / len(targets), 0
        return LanguageModel(self._feature, self._job, steps, tracks)

    def endpoints(self, model: LanguageModel) -> dict[str, Endpoint]:
        stack = model.stack
        vector = StateVector([*stack.state_size, stack.output_size, 1], model.get_weights())

        def go_on(given: Named) -> Named:
            steps, mask = given["steps"], given["mask"]
            B = tf.shape(mask)[0]
            parts = [
                *stack.get_initial_state(B),
                tf.zeros([B, stack.output_size]),
                tf.zeros([B, 1]),
            ]
            if "state" in given:
                parts = vector.unpack(given["state"], parts)
                is_new = tf.reduce_all(given["state"] == 0, axis=1, keepdims=True)
                mask = tf.concat([is_new, mask[:, 1:]], axis=1)
            *states, output, drawn = parts
            outputs, states = model.read({"steps": steps, "mask": mask}, states)
            output = tf.where(
                tf.reduce_any(mask, 1, keepdims=True), last_step(outputs, mask), output
            )
            at = Position(states, output, tf.cast(drawn[:, 0], tf.int64))
            options = usual_options(SAMPLING, B) | given
            ids, has_ended, at = sample(model, at, steps[:, 0], options, not self._is_running)
            text = self._written.text(ids)
            if self._job.data.tokens == "space":
                follows = tf.reduce_any(mask[:, 1:], axis=1) | ~mask[:, 0]
                text = tf.where(follows & (text != ""), " " + text, text)
            answer = {"text": text, "has_ended": has_ended}
            if "state" in given:
                drawn = tf.cast(at.drawn % _EXACT_IN_FLOAT32, tf.float32)[:, None]
                answer["state"] = vector.pack([*at.states, at.output, drawn])
            return answer

        return sampling_endpoints(self._feature, SAMPLING, go_on, partial(self._likelihood, model))

    def _likelihood(self, model: LanguageModel, inputs: Named) -> Named:
        steps, mask = inputs["steps"], inputs["mask"]
        ids = tf.cast(steps if steps.shape.rank == 2 else steps[:, :, 0], tf.int32)
        following = tf.pad(ids[:, 1:], [[0, 0], [0, 1]])
        counts = following != BOUNDARY if self._is_running else mask
        outputs, _ = model.read(inputs, model.stack.get_initial_state(tf.shape(mask)[0]))

        # A part at a time, as the logits of all steps could take gigabytes.
        outputs, following = outputs[counts], following[counts]

        def of_part(start: tf.Tensor) -> tf.Tensor:
            part = slice(start, start + _STEPS_SCORED_AT_ONCE)
            nats = cross_entropy(model.logits(outputs[part]), following[part])
            return tf.pad(nats, [[0, _STEPS_SCORED_AT_ONCE - tf.size(nats)]])

        starts = tf.range(0, tf.size(following) + 1, _STEPS_SCORED_AT_ONCE)
        parts = tf.map_fn(of_part, starts, parallel_iterations=1, fn_output_signature=tf.float32)
        nats = tf.cast(tf.reshape(parts, [-1])[: tf.size(following)], tf.float64)
        total = tf.math.unsorted_segment_sum(nats, tf.where(counts)[:, 0], tf.shape(mask)[0])
        return {"log_probability": -total, "tokens": tf.reduce_sum(tf.cast(counts, tf.int32), 1)}

    def illustrate(
        self, model: LanguageModel, servable: Servable, predictions: Mapping[str, Any], folder: Path
    ) -> dict[str, dict[int, float]]:
        text, *_ = inputs = list(self._feature.signature)
        start = "\n" if self._is_running else ""
        requests = [
            example.instance(inputs) | {text: start, "temperature": temperature, "seed": seed}
            for seed, example in enumerate(self._splits.validation.at_most(_ROWS_SHOWN))
            for temperature in _TEMPERATURES_SHOWN
        ]
        written = servable.run(requests, "sample")
        rows = [asked | {text: row["text"]} for asked, row in zip(requests, written, strict=True)]
        write_csv(folder / "samples.csv", rows)
        return {}
