"""Prints a model's first weights, and its weights after training on one CPU and on two.

It is a script because logical devices must be set before TensorFlow's first op.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from recurra.data.batching import make_batches
from recurra.models import LSTMCell, Recurrent
from recurra.pipeline.job import TrainingOptions
from recurra.pipeline.training.checkpoints import Checkpoints
from recurra.pipeline.training.loop import fit


def scores(outputs, target):
    return {"loss": tf.square(outputs[:, 0] - target)}


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()]).tolist()


def train(strategy):
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=(rng.integers(1, 8), 3)).astype("float32") for _ in range(21)]
    targets = np.array([5 * row.sum() for row in rows], "float32")  # Large enough to be clipped.
    batches = make_batches(rows, targets, 8, strategy.num_replicas_in_sync)
    keras.utils.set_random_seed(0)
    with strategy.scope():
        inputs = {"steps": keras.Input((None, 3)), "mask": keras.Input((None,), dtype="bool")}
        state = Recurrent(LSTMCell(4))(inputs["steps"], mask=inputs["mask"])
        model = keras.Model(inputs, keras.layers.Dense(1)(state))
    first = flat(model)
    options = TrainingOptions(epochs=4, learning_rate=0.05)
    checkpoints = Checkpoints(Path(sys.argv[1], f"{strategy.num_replicas_in_sync}.npz"))

    def run(on_epoch):
        fit(
            model,
            scores,
            batches,
            batches,
            options,
            strategy,
            checkpoints,
            lambda _: None,
            on_epoch,
        )

    with suppress(StopIteration):  # After one epoch, so that the rest is from a checkpoint.
        run(lambda *_: next(iter([])))
    run(lambda *_: None)
    return first, flat(model)


(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
first, one = train(tf.distribute.get_strategy())
_, two = train(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
print(json.dumps([first, one, two]))
