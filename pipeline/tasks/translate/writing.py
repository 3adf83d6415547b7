"""The translator's targets and its signatures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.features.written import Written
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.limits import MAX_WRITTEN_TOKENS
from recurra.models import TwoWayEmbedding
from recurra.pipeline.spreadsheet import write_csv
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.tasks.translate import results
from recurra.pipeline.tasks.translate.options import Job
from recurra.pipeline.tasks.translate.pictures import attention_picture
from recurra.pipeline.tasks.translate.search import search
from recurra.pipeline.tasks.translate.translator import Translator
from recurra.pipeline.training.encoder import text_of
from recurra.pipeline.training.encoding import encode
from recurra.pipeline.training.network import encoding_of, most_steps_for
from recurra.serving.export import Endpoint, Named, Stages, option_specs, usual_options
from recurra.serving.names import DEFAULT_SIGNATURE, SEARCHING
from recurra.serving.servable import Servable

_ROWS_MEASURED = 5000
_SPARE_STEPS = 5
_SPARE_SHARE = 1.25
_ROWS_LISTED = 100
_ROWS_DRAWN = 3
_MOST_ATTENDED = 1 << 22  # Pairs of steps in a batch.


class Task(BaseTask):
    no_step = "Its decoder reads the whole source before it writes."

    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        if taken := SEARCHING.keys() & feature.signature.keys():
            raise InputError(f"The column {min(taken)} is also an option of the search. Rename it.")
        self._job, self._splits, self._feature = job, splits, feature
        texts = splits.train.target_texts()
        self._written = Written.fit(texts, job.data.target_tokens or "char", earlier)
        self.legend, self.state, self.resources = {}, self._written.state, self._written.resources
        self.stride = job.model.stride or 1

        measured = list(splits.train.at_most(_ROWS_MEASURED))
        steps = np.array(list(map(len, encode(measured, feature))))
        tokens = np.array(list(map(len, self.targets(measured))))
        self._usual_tokens = float(tokens.mean())
        self._most_tokens_a_step = _SPARE_SHARE * float(np.max(tokens / (steps + _SPARE_STEPS)))
        longest = min(steps.max() // self.stride + 1, tokens.max())
        self.most_steps = min(most_steps_for(self._written.size), _MOST_ATTENDED // int(longest))

    def targets(self, examples: Sequence[Example]) -> list[np.ndarray]:
        return self._written.targets([example.target[0] for example in examples])

    def build_model(self) -> Translator:
        options = self._job.model
        embedding = TwoWayEmbedding(self._written.size, options.embedding, options.tied)
        return Translator(self._feature, self._job, embedding, self._usual_tokens)

    def endpoints(self, model: Translator) -> dict[str, Endpoint]:
        encoded = encoding_of(self._feature)

        def translate(given: Named) -> Named:
            steps = tf.reduce_sum(tf.cast(given["mask"], tf.float32), axis=1)
            most = tf.minimum(self._most_tokens_a_step * (steps + _SPARE_STEPS), MAX_WRITTEN_TOKENS)
            most = tf.where(steps > 0, tf.cast(most, tf.int32), 0)
            options = usual_options(SEARCHING, tf.size(steps)) | given
            ids, total = search(model, model.read(given), options, most)
            return {"text": self._written.text(ids), "log_probability": total}

        def with_options(raw: Named) -> Named:
            return translate({name: raw[name] for name in SEARCHING} | encoded(raw))

        inputs, stages = self._feature.signature, Stages(encoded, None, translate)
        return {
            DEFAULT_SIGNATURE: Endpoint(inputs, stages, has_close_calls=True),
            "search": Endpoint(inputs | option_specs(SEARCHING), with_options, True),
        }

    def illustrate(
        self,
        model: Translator,
        servable: Servable,
        predictions: Mapping[str, results.Predictions],
        folder: Path,
    ) -> dict[str, dict[int, float]]:
        for split, answers in predictions.items():
            pairs = list(zip(getattr(self._splits, split), answers, strict=True))
            pairs = pairs[:: -(-len(pairs) // _ROWS_LISTED)]
            write_csv(folder / f"{split}_samples.csv", [results.as_row(*pair) for pair in pairs])
            if split == "validation" and model.attentions:
                usual = sorted(pairs, key=lambda pair: len(pair[1]["text"]))[len(pairs) // 2 :]
                for number, (example, answer) in enumerate(usual[:_ROWS_DRAWN], start=1):
                    figure = self._attention(model, example, answer["text"])
                    figure.savefig(folder / f"attention_{number}.png", dpi=110)
        return {}

    def _attention(self, model: Translator, example: Example, text: str) -> Any:
        (steps,), (target,) = encode([example], self._feature), self._written.targets([text])
        steps, mask = (
            np.pad(steps, [(0, 1)] + [(0, 0)] * (steps.ndim - 1)),
            [*[True] * len(steps), False],
        )
        source = model.read({"steps": tf.constant(steps[None]), "mask": tf.constant([mask])})
        ids = target.T.astype(np.int32)
        _, weights = model.forced(source, tf.constant(ids), tf.ones(ids.shape, tf.bool))
        read = None
        if feature := text_of(self._feature):
            tokens = feature.tokeniser([tf.constant([each]) for each in example.input])
            read = list(map(bytes.decode, tokens.flat_values.numpy()))
        written = [self._written.vocabulary.tokens[each] for each in ids[0, :-1]]
        return attention_picture(np.array(weights)[0][:, source.mask[0]], read, written)
