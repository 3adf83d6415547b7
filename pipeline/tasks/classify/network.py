"""The classifier, its loss and its signatures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.features import Feature, fit_feature
from recurra.data.splits import Splits
from recurra.models import Pooling
from recurra.pipeline.tasks.classify import results
from recurra.pipeline.tasks.classify.examples import known_classes
from recurra.pipeline.tasks.classify.options import Job
from recurra.pipeline.tasks.classify.stream import Stream, why_no_step
from recurra.pipeline.training.encoder import encoder, window_size
from recurra.serving.export import Endpoint, Named, Stages
from recurra.serving.names import DEFAULT_SIGNATURE, STEP_SIGNATURE
from recurra.serving.servable import Servable

__all__ = ["Task", "fit_feature"]


class Task:
    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        self._job = job
        self._splits = splits
        self._feature = feature
        self.stride = job.model.stride or 1
        self.no_step = why_no_step(feature, job.model)
        self._classes = known_classes(splits, earlier)
        self.legend: dict[str, Any] = {"classes": self._classes}
        self.state = self.legend

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        """Class ids, with -1 for a label that training lacks."""
        ids = {label: index for index, label in enumerate(self._classes)}
        return np.array([ids.get(str(example.target), -1) for example in examples], np.int32)

    def build_model(self) -> keras.Model:
        options = self._job.model
        inputs, outputs, mask = encoder(self._feature, self._job, not options.reads_final_states)
        if not options.reads_final_states:
            outputs = Pooling(options.pooling)(outputs, mask=mask)
        outputs = keras.layers.Dropout(options.dropout)(outputs)
        return keras.Model(inputs, keras.layers.Dense(len(self._classes))(outputs))

    def scores(self, logits: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        smoothing = self._job.training.label_smoothing
        truth = tf.one_hot(target, len(self._classes))
        wanted = (1 - smoothing) * truth + smoothing * tf.reduce_mean(truth, -1, keepdims=True)
        return {
            "loss": -tf.reduce_sum(wanted * tf.nn.log_softmax(logits), axis=-1),
            "accuracy": tf.cast(tf.argmax(logits, -1, tf.int32) == target, tf.float32),
        }

    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]:
        def encode(raw: Named) -> Named:
            steps, mask = self._feature.encode(raw)
            return {"steps": steps, "mask": mask}

        def decide(scored: Named) -> Named:
            return {
                "label": tf.gather(self._classes, tf.argmax(scored["logits"], axis=-1)),
                "probabilities": tf.nn.softmax(scored["logits"]),
            }

        classify = Stages(encode, lambda inputs: {"logits": model(inputs, training=False)}, decide)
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
