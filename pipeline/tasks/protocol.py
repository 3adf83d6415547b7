"""What the stages ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from recurra.data.batching import MOST_STEPS_IN_BATCH, Batches, Targets
from recurra.data.examples import Example
from recurra.serving.export import Endpoint
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.servable import Servable

BIDIRECTIONAL = (
    "It is bidirectional, so each answer depends on steps that have not arrived. Train it with "
    "model.bidirectional: false."
)


class BaseTask(ABC):
    """What a task's `network` module builds from the job, the splits and the feature.

    Its constructor sets `legend`, `state` and `no_step`.
    """

    # What is needed to read the model's outputs, such as its classes, as JSON. With a `window`, the
    # model is sent only so many of the latest steps.
    legend: dict[str, Any]
    state: dict[str, Any]  # What was fitted, as JSON, for a warm start.
    no_step: str | None  # Why the model has no `step` signature, for a server to quote.
    stride = 1  # About how many steps of the data make one of the recurrent layers.
    most_steps = MOST_STEPS_IN_BATCH
    scored_signature = DEFAULT_SIGNATURE  # The one whose answers `results.score` takes.
    is_windowed = False  # Whether a long input may be answered in parts, and those joined.
    resources: Sequence[Any] = ()  # What the export must keep beside the feature's.
    refitted_on: Sequence[str] = ()  # The splits that the served model learns once they are scored.

    def targets(self, examples: Sequence[Example]) -> Targets:
        """One for each example, which `scores` gets in batches. Not needed with its own batches."""
        raise NotImplementedError

    def findings(self) -> list[str]:
        """Of the data, where they depend on the model's shape."""
        return []

    def rows(self, sequences: list[np.ndarray], targets: Targets) -> tuple[list[Any], Targets]:
        """What batches are made of, from the encoded examples."""
        return sequences, targets

    def own_batches(self) -> Batches | None:
        """For training, where batches of rows will not do."""
        return None

    def own_validation(self) -> Batches | None:
        return None

    def refit_batches(self, count: int) -> Batches:
        """So many, of the training data and of what it is `refitted_on`."""
        raise NotImplementedError

    def calibrate(self, model: keras.Model) -> None:  # noqa: B027
        """Fits to the validation data whatever the endpoints add to the model, before any refit."""

    @abstractmethod
    def build_model(self) -> keras.Model:
        """From a batch's `steps` and `mask` to the `outputs` of `scores`, or else a `Network`.

        After a warm start, a weight may be larger than before, but only at its axes' ends.
        """

    def scores(self, outputs: Any, target: tf.Tensor, /) -> dict[str, tf.Tensor]:
        """Each row's `loss`, and any other figure to draw a curve of. A `Network` returns them.

        They are averaged over rows, or over each row's own `weight`. An `error` chooses the best
        epoch in the place of the loss.
        """
        return outputs

    @abstractmethod
    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]:
        """The export's signatures, by name. `DEFAULT_SIGNATURE` takes the feature's raw inputs."""

    @abstractmethod
    def illustrate(
        self, model: keras.Model, servable: Servable, predictions: Mapping[str, Any], folder: Path
    ) -> dict[str, dict[int, float]]:
        """Writes the run's pictures and tables, from each scored split's predictions.

        Returns any curves that run over something other than epochs.
        """
