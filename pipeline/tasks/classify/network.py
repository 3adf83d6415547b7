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
from recurra.pipeline.tasks.classify import results
from recurra.pipeline.tasks.classify.options import Job
from recurra.pipeline.tasks.classify.outputs import OneLabel, SeveralLabels
from recurra.pipeline.tasks.labels import known_classes
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.training.class_weights import class_weights
from recurra.pipeline.training.encoding import encode, fit_feature
from recurra.pipeline.training.network import steps_and_mask
from recurra.pipeline.training.pooled import pooled_endpoints, pooled_model
from recurra.pipeline.training.pooled_stream import why_no_step
from recurra.serving.export import Endpoint, Named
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
        self._temperature = 1.0
        self._outputs = (SeveralLabels if job.data.multi_label else OneLabel)(
            self._classes, weights
        )

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        return self._outputs.targets(examples)

    def build_model(self) -> keras.Model:
        return pooled_model(self._feature, self._job, len(self._classes))

    def scores(self, logits: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        return self._outputs.scores(logits, target, self._job.training.label_smoothing)

    def calibrate(self, model: keras.Model) -> None:
        examples = list(self._splits.validation.at_most(_ROWS_CALIBRATED))
        rows = make_batches(encode(examples, self._feature), self.targets(examples), _ROWS_AT_ONCE)

        @tf.function(input_signature=[rows.dataset.element_spec], autograph=False)
        def scored(batch: Named) -> tuple[tf.Tensor, tf.Tensor]:
            is_real = batch["weight"] > 0
            return model(steps_and_mask(batch), training=False)[is_real], batch["target"][is_real]

        logits, targets = map(np.concatenate, zip(*map(scored, rows.dataset), strict=True))
        self._temperature = self._outputs.temperature(logits, targets)

    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]:
        def decide(logits: tf.Tensor) -> Named:
            return self._outputs.decided(logits / self._temperature)

        return pooled_endpoints(model, self._feature, self._job, decide)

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
