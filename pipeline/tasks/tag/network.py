"""The tagger's targets, its windows and its signatures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.data.batching import Targets
from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.features.tokenising import dense, located_tokens
from recurra.data.splits import Splits
from recurra.limits import TEXT_OR_TOKENS
from recurra.pipeline.tasks.labels import known_classes
from recurra.pipeline.tasks.protocol import BIDIRECTIONAL, BaseTask
from recurra.pipeline.tasks.tag import pictures, results
from recurra.pipeline.tasks.tag.options import Job
from recurra.pipeline.tasks.tag.scheme import illegal_steps, transitions
from recurra.pipeline.tasks.tag.spans import spans
from recurra.pipeline.tasks.tag.tagger import Tagger
from recurra.pipeline.training.class_weights import class_weights
from recurra.pipeline.training.encoder import front_end_of, stack_of
from recurra.pipeline.training.encoding import fit_feature
from recurra.pipeline.training.network import steps_and_mask
from recurra.serving.export import Endpoint, Named, Stages
from recurra.serving.names import DEFAULT_SIGNATURE, STEP_SIGNATURE
from recurra.serving.servable import Servable
from recurra.serving.state import StateVector

__all__ = ["Task", "fit_feature"]

_PLACES = ("tokens", "starts", "ends")
_LOOKS_AHEAD = (
    "It chooses a sequence's tags together, so each depends on steps that have not arrived. Train "
    "it with model.crf: false, and data.scheme: none."
)


class Task(BaseTask):
    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        self._job, self._splits, self._feature = job, splits, feature
        self._tags, self._scheme = known_classes(splits, earlier), job.data.scheme or "none"
        self._is_text = splits.columns.kind == "text"
        self.is_windowed = not self._is_text
        self.legend = {"classes": self._tags, "scheme": self._scheme}
        self.state = self.legend | {"window": job.training.window}
        self.no_step = BIDIRECTIONAL if job.model.bidirectional else None
        if job.model.crf or self._scheme != "none":
            self.no_step = self.no_step or _LOOKS_AHEAD
        counts = splits.train.label_counts()
        self._weights = class_weights(job.training.class_weights, self._tags, counts)
        self._usual_steps = sum(counts.values()) / len(splits.train)
        if self.is_windowed:
            self._usual_steps = min(self._usual_steps, job.training.window)

    def targets(self, examples: Sequence[Example]) -> list[np.ndarray]:
        ids = {tag: number for number, tag in enumerate(self._tags)}
        targets = []
        for example in examples:
            target = np.array([ids.get(tag, np.nan) for tag in example.target], np.float32)
            for step in illegal_steps(example.target, self._scheme) if self._is_text else ():
                target[max(0, step - 1) : step + 1] = np.nan
            targets.append(target[:, None])
        return targets

    def rows(self, sequences: list[np.ndarray], targets: Targets) -> tuple[list[Any], Targets]:
        """A recording's windows overlap by half, so that each step is once far from an edge."""
        if not self.is_windowed:
            return sequences, targets
        size = self._job.training.window
        windows = [
            (steps[start : start + size], target[start : start + size])
            for steps, target in zip(sequences, targets, strict=True)
            for start in range(0, max(1, len(steps) - size // 2), size // 2)
        ]
        kept = [each for each in windows if not np.isnan(each[1]).all()] or windows[:1]
        return [steps for steps, _ in kept], [target for _, target in kept]

    def build_model(self) -> Tagger:
        legal = transitions(self._tags, self._scheme)
        return Tagger(self._feature, self._job, legal, self._weights, self._usual_steps)

    def endpoints(self, model: Tagger) -> dict[str, Endpoint]:
        def encode(raw: Named) -> Named:
            steps, mask = self._feature.encode(raw)
            return {"steps": steps, "mask": mask} | self._places(raw)

        def choose(inputs: Named) -> Named:
            scores = model.encoder(steps_and_mask(inputs), training=False)
            return model.choose(scores, inputs["mask"])

        around_core = ("mask", "text", *_PLACES) if self._is_text else ("mask",)
        stages = Stages(encode, choose, self._answer, around_core)
        endpoints = {
            DEFAULT_SIGNATURE: Endpoint(self._feature.signature, stages, has_close_calls=True)
        }
        return endpoints | ({} if self.no_step else {STEP_SIGNATURE: self._stream(model)})

    def _stream(self, model: Tagger) -> Endpoint:
        front_end, stack, carry_size = (
            front_end_of(model),
            stack_of(model),
            self._feature.carry_size,
        )
        vector = StateVector([carry_size, *stack.state_size], model.get_weights())

        def step(raw: Named) -> Named:
            B = tf.shape(raw["state"])[0]
            first = [tf.zeros([B, carry_size]), *stack.get_initial_state(B)]
            carry, *states = vector.unpack(raw["state"], first)
            steps, mask, _, carry = self._feature.encode_next(raw, carry)
            x, _ = front_end({"steps": steps, "mask": mask}, training=False)
            outputs, states = stack.run(x, states, mask, training=False)
            tagged = model.choose(model.dense(outputs), mask) | self._places(raw) | {"mask": mask}
            return self._answer(tagged) | {"state": vector.pack([carry, *states])}

        return Endpoint(self._feature.signature | {"state": vector.spec}, step, True)

    def _places(self, raw: Named) -> Named:
        if not self._is_text:
            return {}
        text, tokens, ends = located_tokens(raw[TEXT_OR_TOKENS])
        starts = ends.flat_values - tf.strings.length(tokens.flat_values, "UTF8_CHAR")
        places = zip(_PLACES, (tokens.flat_values, starts, ends.flat_values), strict=True)
        return {"text": text} | {name: dense(tokens, values) for name, values in places}

    def _answer(self, tagged: Named) -> Named:
        mask = tagged["mask"]
        answer = {
            "tags": tf.where(mask, tf.gather(self._tags, tagged["tags"]), ""),
            "length": tf.reduce_sum(tf.cast(mask, tf.int32), axis=1),
        }
        answer |= {k: tf.identity(tagged[k]) for k in ("confidences", *_PLACES) if k in tagged}
        return answer | ({} if self._scheme == "none" else spans(self._tags, tagged))

    def illustrate(
        self,
        model: Tagger,
        servable: Servable,
        predictions: Mapping[str, results.Predictions],
        folder: Path,
    ) -> dict[str, dict[int, float]]:
        for split, answers in predictions.items():
            pictures.write(list(getattr(self._splits, split)), answers, folder, split)
        return {}
