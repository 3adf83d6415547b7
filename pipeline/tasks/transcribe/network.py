"""The transcriber's targets and its signatures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.features.written import Written
from recurra.data.splits import Splits
from recurra.data.table import Place
from recurra.errors import InputError
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.tasks.texts import plain
from recurra.pipeline.tasks.transcribe import worst
from recurra.pipeline.tasks.transcribe.ctc import best_path
from recurra.pipeline.tasks.transcribe.options import Job
from recurra.pipeline.tasks.transcribe.transcriber import Transcriber, known_only
from recurra.pipeline.training.encoder import stride_of
from recurra.pipeline.training.encoding import encode, fit_feature, steps_in
from recurra.pipeline.training.network import encoding_of, most_steps_for
from recurra.serving.export import Endpoint, Named, Stages
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.servable import Servable

__all__ = ["Task", "fit_feature"]

_BEAMS = 16
_ROWS_MEASURED = 5000
_ROWS_NAMED = 5


class Task(BaseTask):
    no_step = "It decodes a whole transcript at once."

    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        self._job, self._splits, self._feature = job, splits, feature
        texts = list(map(plain, splits.train.target_texts()))
        self._written = Written.fit(texts, job.data.target_tokens or "char", earlier)
        self.legend, self.state, self.resources = {}, self._written.state, self._written.resources
        self.stride = stride_of(feature, job.model)
        tokens = [len(each) - 1 for each in self._written.targets(texts[:_ROWS_MEASURED])]
        self._usual_tokens = max(1.0, float(np.mean(tokens)))
        # Each step has a score for each token, and two for each place in the transcript.
        self.most_steps = most_steps_for(self._written.size + 8 * max(tokens))

    def targets(self, examples: Sequence[Example]) -> list[np.ndarray]:
        return self._written.targets([plain(example.target[0]) for example in examples])

    def findings(self) -> list[str]:
        found = []
        for name, examples in self._splits.by_name().items():
            crowded = [row for part in examples.map_parts(self._crowded) for row in part]
            found += [
                f"{place}: the transcript needs {needed:,} steps, counting a blank between doubled "
                f"tokens, and the input gives {steps:,} at a stride of {self.stride}. The model "
                f"cannot learn or write it, as with {len(crowded):,} {name} records in all. "
                "Correct the transcript, or lower model.stride."
                for place, needed, steps in crowded[:_ROWS_NAMED]
            ]
            if name == "train" and 2 * len(crowded) > len(examples):
                raise InputError(found[0])
        return found

    def _crowded(self, examples: Sequence[Example]) -> list[tuple[Place, int, int]]:
        rows = []
        for example, target in zip(examples, self.targets(examples), strict=True):
            ids, steps = target[:-1, 0], -(-steps_in(example, self._feature) // self.stride)
            rows.append((example.place, len(ids) + np.count_nonzero(ids[1:] == ids[:-1]), steps))
        return [(place, needed, steps) for place, needed, steps in rows if needed > steps]

    def build_model(self) -> Transcriber:
        return Transcriber(self._feature, self._job, self._written.size, self._usual_tokens)

    def endpoints(self, model: Transcriber) -> dict[str, Endpoint]:
        encoded = encoding_of(self._feature)

        def scored(inputs: Named) -> Named:
            logits, mask = model.encoder(inputs, training=False)
            return {"scores": tf.nn.log_softmax(known_only(logits)), "is_read": mask}

        def answer(ids: tf.Tensor, log_probability: tf.Tensor) -> Named:
            text = tf.strings.regex_replace(tf.strings.strip(self._written.text(ids)), " +", " ")
            return {"text": text, "log_probability": log_probability}

        def greedy(given: Named) -> Named:
            scores, mask = given["scores"], given["is_read"]
            total = tf.reduce_sum(tf.where(mask, tf.reduce_max(scores, axis=2), 0.0), axis=1)
            return answer(best_path(scores, mask), total)

        def by_beams(raw: Named) -> Named:
            given = scored(encoded(raw))
            # TensorFlow's blank is the last.
            scores = tf.transpose(tf.roll(given["scores"], -1, axis=2), [1, 0, 2])
            lengths = tf.reduce_sum(tf.cast(given["is_read"], tf.int32), axis=1)
            (ids,), totals = tf.nn.ctc_beam_search_decoder(scores, lengths, _BEAMS)
            ids = tf.ensure_shape(tf.sparse.to_dense(ids, -1), [None, None])
            return answer(tf.cast(ids, tf.int32) + 1, totals[:, 0])

        inputs = self._feature.signature
        return {
            DEFAULT_SIGNATURE: Endpoint(inputs, Stages(encoded, scored, greedy), True),
            "beam": Endpoint(inputs, by_beams, has_close_calls=True),
        }

    def illustrate(
        self, model: Transcriber, servable: Servable, predictions: Mapping[str, Any], folder: Path
    ) -> dict[str, dict[int, float]]:
        for split, answers in predictions.items():
            rows = worst.ranked(getattr(self._splits, split), answers)
            worst.write_table(folder / f"{split}_worst.csv", rows)
            shown = rows[: worst.ROWS_DRAWN]
            steps = encode([row.example for row in shown], self._feature)
            figure = worst.picture(shown, steps, self._splits.columns.kind or "", split)
            figure.savefig(folder / f"{split}_worst.png", dpi=110)
        return {}
