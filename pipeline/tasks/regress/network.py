"""A pooled encoder that gives standardised numbers, which the export scales back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.splits import Splits
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.tasks.regress import results
from recurra.pipeline.tasks.regress.options import Job
from recurra.pipeline.training.encoding import fit_feature
from recurra.pipeline.training.losses import LOSSES
from recurra.pipeline.training.pooled import pooled_endpoints, pooled_model
from recurra.pipeline.training.pooled_stream import why_no_step
from recurra.pipeline.training.target_scales import TargetScales
from recurra.serving.export import Endpoint, Named
from recurra.serving.servable import Servable

__all__ = ["Task", "fit_feature"]


class Task(BaseTask):
    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        self._job, self._splits, self._feature = job, splits, feature
        self.stride = job.model.stride or 1
        self.no_step = why_no_step(feature, job.model)
        self.legend = {"targets": splits.columns.target_names()}
        self._scales = TargetScales.of(results.truth_of(splits.train.sample), earlier)
        self.state = self._scales.state

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        return self._scales.encoded(results.truth_of(examples))

    def build_model(self) -> keras.Model:
        return pooled_model(self._feature, self._job, len(self.legend["targets"]))

    def scores(self, values: tf.Tensor, target: tf.Tensor) -> Named:
        return {"loss": tf.reduce_mean(LOSSES[self._job.training.loss](values - target), axis=1)}

    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]:
        def answer(outputs: tf.Tensor) -> Named:
            values = self._scales.decoded(outputs)
            return {"prediction": values[:, 0] if values.shape[1] == 1 else values}

        return pooled_endpoints(model, self._feature, self._job, answer)

    def illustrate(
        self,
        model: keras.Model,
        servable: Servable,
        predictions: Mapping[str, results.Predictions],
        folder: Path,
    ) -> dict[str, dict[int, float]]:
        for split, answers in predictions.items():
            examples = getattr(self._splits, split)
            results.draw(examples, answers, self.legend["targets"], folder, split)
        return {}
