"""Times an LSTM's forward and backward pass in Recurra, stock Keras and PyTorch.

Each contender has a process of its own, with the same weights and input. They take turns, so that
a slow spell of the machine falls on all. Their gradients must agree. A job sets TensorFlow's
threads and the allocator, so each peer runs twice: as installed, and tuned with those settings.
"""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from recurra.pipeline.launch import TRAINING_ENVIRONMENT

Shape = tuple[int, int, int, int]  # B, T, D, H
Step = Callable[[], np.ndarray]  # Computes every weight's gradient, and returns that of U.

SHAPES: list[Shape] = [(16, 100, 20, 50), (32, 100, 64, 128), (64, 100, 256, 256)]
ROUNDS = 9
SECONDS_A_TURN = 0.5


def problem(shape: Shape) -> tuple[np.ndarray, list[np.ndarray]]:
    """The input x, and the weights W, U and b."""
    B, T, D, H = shape
    rng = np.random.default_rng(0)
    sizes = [(D, 4 * H), (H, 4 * H), (4 * H,)]
    weights = [rng.normal(0, H**-0.5, size).astype("float32") for size in sizes]
    return rng.normal(size=(B, T, D)).astype("float32"), weights


def recurra_trainer(shape: Shape) -> Step:
    """As a job runs it: the model compiled whole for each lane."""
    import keras
    import tensorflow as tf

    from recurra.models import LSTMCell, Recurrent
    from recurra.pipeline.training.steps import Gradients

    B, T, D, H = shape
    x, weights = problem(shape)
    steps = keras.Input((None, D), name="steps")
    mask = keras.Input((None,), dtype="bool", name="mask")
    outputs = Recurrent(LSTMCell(H), return_sequences=True)(steps)
    model = keras.Model({"steps": steps, "mask": mask}, outputs)
    model.set_weights(weights)
    gradients = tf.function(Gradients(model, lambda y, _: {"loss": tf.reduce_sum(y * y, [1, 2])}))
    batch = {"steps": tf.constant(x), "mask": tf.ones((B, T), tf.bool)}
    batch |= {"target": tf.zeros(B), "weight": tf.ones(B)}
    seed = tf.constant([0, 0])
    return lambda: gradients(batch, seed)[0][1].numpy()


def keras_layer(shape: Shape, ours: bool = False, xla: bool = False) -> Step:
    """A layer in somebody's own training step."""
    import keras
    import tensorflow as tf

    from recurra.models import LSTMCell, Recurrent

    H = shape[-1]
    x, weights = problem(shape)
    make = partial(Recurrent, LSTMCell(H)) if ours else partial(keras.layers.LSTM, H)
    layer = make(return_sequences=True)
    layer.build(x.shape)
    layer.set_weights(weights)

    @tf.function(jit_compile=xla)
    def gradients(x: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            y = layer(x, training=True)
            loss = tf.reduce_sum(y * y)
        return tape.gradient(loss, layer.trainable_variables)

    given = tf.constant(x)
    return lambda: gradients(given)[1].numpy()


def pytorch(shape: Shape) -> Step:
    import torch

    _, _, D, H = shape
    x, (W, U, b) = problem(shape)
    layer = torch.nn.LSTM(D, H, batch_first=True)
    for parameter, value in zip(layer.parameters(), [W.T, U.T, b, 0 * b], strict=True):
        parameter.data.copy_(torch.from_numpy(value))
    given = torch.from_numpy(x)

    def step() -> np.ndarray:
        layer.zero_grad()
        y, _ = layer(given)
        (y * y).sum().backward()
        return layer.weight_hh_l0.grad.numpy().T

    return step


def with_job_threads(build: Callable[[Shape], Step], shape: Shape) -> Step:
    from recurra.pipeline.training.devices import use_training_threads

    use_training_threads()
    return build(shape)


class Contender(NamedTuple):
    build: Callable[[Shape], Step]
    environment: dict[str, str]


def tuned(build: Callable[[Shape], Step]) -> Contender:
    return Contender(partial(with_job_threads, build), TRAINING_ENVIRONMENT)


OURS = "Recurra, in a job"
CONTENDERS = {
    OURS: tuned(recurra_trainer),
    "Recurra, layer alone": Contender(partial(keras_layer, ours=True), {}),
    "Stock Keras, graph": Contender(keras_layer, {}),
    "Stock Keras, XLA": Contender(partial(keras_layer, xla=True), {}),
    "Tuned Keras, graph": tuned(keras_layer),
    "Tuned Keras, XLA": tuned(partial(keras_layer, xla=True)),
    "PyTorch": Contender(pytorch, {}),
    "PyTorch, tuned allocator": Contender(pytorch, TRAINING_ENVIRONMENT),
}
PEERS = ("Stock Keras", "Tuned Keras", "PyTorch")


@contextmanager
def process_for(contender: Contender) -> Iterator[ProcessPoolExecutor]:
    quiet = {"CUDA_VISIBLE_DEVICES": "", "PYTHONWARNINGS": "ignore"}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with mock.patch.dict(os.environ, contender.environment | quiet):
            pool.submit(os.getpid).result()  # The first task starts the process.
        yield pool


@cache
def step_of(contender: str, shape: Shape) -> Step:
    return CONTENDERS[contender].build(shape)


def take_turn(contender: str, shape: Shape) -> tuple[float, np.ndarray]:
    """The median milliseconds of a step, and its gradient."""
    step = step_of(contender, shape)
    gradient = step()
    times: list[float] = []
    while sum(times) < SECONDS_A_TURN or len(times) < 3:
        started = time.perf_counter()
        step()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times), gradient


def measure(shape: Shape, processes: dict[str, ProcessPoolExecutor]) -> dict[str, float]:
    rounds = [
        {name: pool.submit(take_turn, name, shape).result() for name, pool in processes.items()}
        for _ in range(ROUNDS)
    ]
    _, expected = rounds[0]["PyTorch"]
    for name, (_, gradient) in rounds[0].items():
        np.testing.assert_allclose(
            gradient, expected, atol=1e-3 * expected.std(), rtol=1e-3, err_msg=name
        )
    return {name: statistics.median(turns[name][0] for turns in rounds) for name in processes}


def print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |")


def main() -> None:
    with ExitStack() as stack:
        processes = {name: stack.enter_context(process_for(c)) for name, c in CONTENDERS.items()}
        columns = [measure(shape, processes) for shape in SHAPES]
    times = {name: np.array([column[name] for column in columns]) for name in CONTENDERS}

    print(", ".join(f"{name} {version(name)}" for name in ("tensorflow", "keras", "torch")), "\n")
    print_row(
        "Batch, steps, width, units", *(", ".join(map(str, s)) for s in SHAPES), "Geometric mean"
    )
    print_row(*["---"] * (len(SHAPES) + 2))
    for name, milliseconds in times.items():
        print_row(name, *(f"{t:.3g} ms" for t in milliseconds), "")
    for peer in PEERS:
        ratios = np.min([t for name, t in times.items() if name.startswith(peer)], 0) / times[OURS]
        mean = statistics.geometric_mean(ratios)
        print_row(f"A job against the better of {peer}", *(f"{r:.2f}×" for r in [*ratios, mean]))


if __name__ == "__main__":
    main()
