"""The classifier, its loss and its signatures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from recurra.data.batching import make_batches
from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.splits import Splits
from recurra.models import Pooling
from recurra.pipeline.tasks.classify import results
from recurra.pipeline.tasks.classify.options import Job
from recurra.pipeline.tasks.classify.outputs import OneLabel, SeveralLabels
from recurra.pipeline.tasks.classify.stream import Stream, why_no_step
from recurra.pipeline.tasks.labels import known_classes
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.training.class_weights import class_weights
from recurra.pipeline.training.encoder import encoder, window_size
from recurra.pipeline.training.encoding import encode, fit_feature
from recurra.pipeline.training.network import steps_and_mask
from recurra.serving.export import Endpoint, Named, Stages
from recurra.serving.names import DEFAULT_SIGNATURE, STEP_SIGNATURE
from recurra.serving.servable import Servable

__all__ = ["Task", "fit_feature"]


_ROWS_CALIBRATED = 2000
_ROWS_AT_ONCE = 256


class Task(BaseTask):
    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        self._job = job
        self._splits = splits
        self._feature = feature
        self.stride = job.model.stride or 1
        self.no_step = why_no_step(feature, job.model)
        self._classes = known_classes(splits, earlier)
        self.legend = {"classes": self._classes} | (
            {"multi_label": True} if job.data.multi_label else {}
        )
        self.state = self.legend
        counts = splits.train.label_counts()
        weights = class_weights(job.training.class_weights, self._classes, counts)
        self._outputs = (SeveralLabels if job.data.multi_label else OneLabel)(
            self._classes, weights
        )

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        return self._outputs.targets(examples)

    def build_model(self) -> keras.Model:
        options = self._job.model
        inputs, outputs, mask = encoder(self._feature, self._job, not options.reads_final_states)
        if not options.reads_final_states:
            outputs = Pooling(options.pooling)(outputs, mask=mask)
        outputs = keras.layers.Dropout(options.dropout)(outputs)
        return keras.Model(inputs, keras.layers.Dense(len(self._classes))(outputs))

    def scores(self, logits: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        return self._outputs.scores(logits, target, self._job.training.label_smoothing)

    def _temperature(self, model: keras.Model) -> float:
        examples = list(self._splits.validation.at_most(_ROWS_CALIBRATED))
        rows = make_batches(encode(examples, self._feature), self.targets(examples), _ROWS_AT_ONCE)

        @tf.function(input_signature=[rows.dataset.element_spec], autograph=False)
        def scored(batch: Named) -> tuple[tf.Tensor, tf.Tensor]:
            is_real = batch["weight"] > 0
            return model(steps_and_mask(batch), training=False)[is_real], batch["target"][is_real]

        logits, targets = map(np.concatenate, zip(*map(scored, rows.dataset), strict=True))
        return self._outputs.temperature(logits, targets)

    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]:
        temperature = self._temperature(model)

        def encoded(raw: Named) -> Named:
            steps, mask = self._feature.encode(raw)
            return {"steps": steps, "mask": mask}

        def decide(scored: Named) -> Named:
            return self._outputs.decided(scored["logits"] / temperature)

        classify = Stages(encoded, lambda inputs: {"logits": model(inputs, training=False)}, decide)
        endpoints = {DEFAULT_SIGNATURE: Endpoint(self._feature.signature, classify)}
        if not self.no_step:
            stream = Stream(model, self._feature, window_size(self._feature, self._job.model))

            def step(raw: Named) -> Named:
                logits, state = stream.advance(raw)
                return decide({"logits": logits}) | {"state": state}

            endpoints[STEP_SIGNATURE] = Endpoint(stream.inputs, step)
        return endpoints

    def illustrate(
        self,
        model: keras.Model,
        servable: Servable,
        predictions: Mapping[str, results.Predictions],
        folder: Path,
    ) -> dict[str, dict[int, float]]:
        for split, answers in predictions.items():
            results.draw(getattr(self._splits, split), answers, folder, split)
        return {}
