"""A job's training step on three classifiers, for the benchmarks of devices."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from recurra.models import Bidirectional, LSTMCell, Recurrent
from recurra.pipeline.job import TrainingOptions
from recurra.pipeline.training.devices import Devices
from recurra.pipeline.training.steps import Steps

ROWS = 32  # Of each replica.
ROUNDS, STEPS_A_TURN = 7, 5


class Case(NamedTuple):
    words: int
    steps: int
    units: int

    def __str__(self) -> str:
        return f"{self.words:,} words, {self.steps} steps, {self.units} units"


CASES = [Case(5000, 16, 128), Case(100, 100, 128), Case(20_000, 100, 256)]


def training_step(case: Case, devices: Devices, precision: str = "float32") -> Any:
    """A function that takes a step, and the model's weights."""
    dtype = None if precision == "float32" else precision.removeprefix("mixed_")
    with devices.strategy.scope():
        ids = keras.Input((None,), dtype="int32", name="steps")
        mask = keras.Input((None,), dtype="bool", name="mask")
        layer = Bidirectional(Recurrent(LSTMCell(case.units), training_dtype=dtype))
        state = layer(keras.layers.Embedding(case.words, 128)(ids), mask=mask)
        model = keras.Model({"steps": ids, "mask": mask}, keras.layers.Dense(10)(state))
    rows, rng = ROWS * devices.strategy.num_replicas_in_sync, np.random.default_rng(0)
    batch = {
        "steps": tf.constant(rng.integers(case.words, size=(rows, case.steps), dtype=np.int32)),
        "mask": tf.ones([rows, case.steps], tf.bool),
        "target": tf.constant(rng.integers(10, size=rows)),
        "weight": tf.ones(rows),
    }

    def scores(logits: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"loss": tf.nn.sparse_softmax_cross_entropy_with_logits(target, logits)}

    specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, batch)
    steps = Steps(model, scores, devices, specs, rows, TrainingOptions(precision=precision))
    given = batch, np.float32(0.001), np.zeros(2, np.int32)
    return lambda: float(steps.train(*given)["loss"]), model.trainable_weights


def milliseconds(*calls: Callable[[], object], between: Callable[[], object] = int) -> list[float]:
    """The median of each, taking turns."""

    def turn(call: Callable[[], object]) -> float:
        between()
        started = time.perf_counter()
        for _ in range(STEPS_A_TURN):
            call()
        return 1000 * (time.perf_counter() - started) / STEPS_A_TURN

    rounds = [list(map(turn, calls)) for _ in range(1 + ROUNDS)][1:]  # The first compiles.
    return list(map(statistics.median, zip(*rounds, strict=True)))
