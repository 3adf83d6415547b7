"""Recurrent layers and a dense one at each step, with their signatures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.features import Feature, numbers
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.tasks.protocol import BIDIRECTIONAL, BaseTask
from recurra.pipeline.tasks.transduce import pictures, results
from recurra.pipeline.tasks.transduce.by_size import score_by_size
from recurra.pipeline.tasks.transduce.options import Job
from recurra.pipeline.tasks.transduce.outputs import Bits, Named, Numbers
from recurra.pipeline.training.encoder import model_inputs, recurrent_stack, stack_of
from recurra.pipeline.training.encoding import encode
from recurra.pipeline.training.heads import head_weightings
from recurra.pipeline.training.target_scales import TargetScales
from recurra.serving.export import Endpoint, Stages
from recurra.serving.names import DEFAULT_SIGNATURE, STEP_SIGNATURE
from recurra.serving.servable import Servable
from recurra.serving.state import StateVector


def fit_feature(job: Job, splits: Splits, earlier: Any) -> Feature:
    """Each step alone, so that the recurrent state is all that a stream has to carry."""
    return numbers.fit(splits.train.sample, splits.columns, earlier, with_changes=False)


class Task(BaseTask):
    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        if earlier and earlier["output_kind"] != job.data.outputs:
            raise InputError(
                f"training.warm_start: that model gives {earlier['output_kind']}, but this job's "
                f"targets are {job.data.outputs}. Set data.outputs, or drop the warm start."
            )
        self._job, self._splits, self._feature = job, splits, feature
        self.no_step = BIDIRECTIONAL if job.model.bidirectional else None
        targets = [example.target for example in splits.train.sample]
        self._channels = targets[0].shape[1]
        self.legend: dict[str, Any] = {"output_kind": job.data.outputs}
        scales = TargetScales.of(np.concatenate(targets), earlier)
        self.state = self.legend | scales.state
        self._outputs = Bits() if job.data.outputs == "bits" else Numbers(targets, scales)

    def scores(self, outputs: tf.Tensor, target: tf.Tensor) -> Named:
        return self._outputs.scores(outputs, target)

    def targets(self, examples: Sequence[Example]) -> list[np.ndarray]:
        return [self._outputs.encoded(example.target) for example in examples]

    def build_model(self) -> keras.Model:
        inputs = model_inputs(self._feature)
        steps = recurrent_stack(self._job, True)(inputs["steps"], mask=inputs["mask"])
        return keras.Model(inputs, keras.layers.Dense(self._channels)(steps))

    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]:
        stack, dense = stack_of(model), model.layers[-1]
        vector = StateVector(stack.state_size, model.get_weights())

        def encoded(raw: Named) -> Named:
            steps, mask = self._feature.encode(raw)
            inputs = {"steps": steps, "mask": mask, "length": tf.identity(raw["length"])}
            return inputs | ({"state": raw["state"]} if "state" in raw else {})

        def transduce(inputs: Named) -> Named:
            steps, mask = inputs["steps"], inputs["mask"]
            states = stack.get_initial_state(tf.shape(steps)[0])
            if "state" in inputs:
                states = vector.unpack(inputs["state"], states)
            steps, states = stack.run(steps, states, mask, training=False)
            answer = {
                name: tf.where(mask[..., None], output, tf.zeros([], output.dtype))
                for name, output in self._outputs.decoded(dense(steps)).items()
            }
            answer["length"] = tf.identity(inputs["length"])
            return answer | ({"state": vector.pack(states)} if "state" in inputs else {})

        inputs = self._feature.signature
        endpoints = {DEFAULT_SIGNATURE: Endpoint(inputs, Stages(encoded, transduce))}
        if not self.no_step:
            # In one piece, as `unpack` holds a check.
            step_inputs = inputs | {"state": vector.spec}
            endpoints[STEP_SIGNATURE] = Endpoint(step_inputs, lambda raw: transduce(encoded(raw)))
        return endpoints

    def illustrate(
        self,
        model: keras.Model,
        servable: Servable,
        predictions: Mapping[str, results.Predictions],
        folder: Path,
    ) -> dict[str, dict[int, float]]:
        tables = score_by_size(self._job, self._splits, servable, predictions)
        for table in tables:
            table.write(folder / f"by_{table.name}.csv")
            pictures.of_scores(table).savefig(folder / f"by_{table.name}.png", dpi=110)
            for name, (title, example, prediction) in table.samples().items():
                heads = head_weightings(model, *encode([example], self._feature))
                figure = pictures.of_example(title, example, prediction, heads)
                figure.savefig(folder / f"example_{name}.png", dpi=110)
        return {name: curve for table in tables for name, curve in table.curves().items()}
