"""What the stages ask of a task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import keras
import tensorflow as tf

from recurra.data.batching import Targets
from recurra.data.examples import Example
from recurra.serving.export import Endpoint
from recurra.serving.servable import Servable

BIDIRECTIONAL = (
    "It is bidirectional, so each answer depends on steps that have not arrived. Train it with "
    "model.bidirectional: false."
)


class Task(Protocol):
    """What a task's `network` module builds from the job, the splits and the feature."""

    legend: dict[str, Any]  # What is needed to read the model's outputs, such as its classes.
    state: dict[str, Any]  # What was fitted, as JSON, for a warm start.
    stride: int  # About how many steps of the data make one of the recurrent layers.
    no_step: str | None  # Why the model has no `step` signature, for a server to quote.

    def targets(self, examples: Sequence[Example]) -> Targets: ...

    def build_model(self) -> keras.Model:
        """After a warm start, a weight may be larger than before, but only at its axes' ends."""

    def scores(self, outputs: tf.Tensor, target: tf.Tensor, /) -> dict[str, tf.Tensor]:
        """Each row's `loss`, and any other figure to draw a curve of."""

    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]: ...

    def illustrate(
        self, model: keras.Model, servable: Servable, predictions: Mapping[str, Any], folder: Path
    ) -> dict[str, dict[int, float]]:
        """Writes the run's pictures and tables, from each scored split's predictions.

        Returns any curves that run over something other than epochs.
        """
