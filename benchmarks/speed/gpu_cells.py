"""Checks and times every cell on a GPU, in `keras.layers.RNN` on Keras's JAX backend.

This tests the cells under Keras's loop. `Recurrent` needs TensorFlow, and only supplies values to
compare with: run `save` with KERAS_BACKEND=tensorflow, and the other parts with KERAS_BACKEND=jax.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import keras
import numpy as np
from cases import SHAPES, Case, Shape

from recurra.models import CELLS, Recurrent

# No one environment need have both frameworks.
if keras.backend.backend() == "jax":
    import jax
    import torch
    from in_torch import _filled
else:
    import tensorflow as tf

Pass = Callable[[], Any]  # Returns once the GPU has finished.

CHECKED_SHAPE, TIMED_SHAPE = (8, 50, 32, 64), SHAPES[1]
IN_CUDNN = {"elman": "RNN", "lstm": "LSTM", "gru": "GRU"}  # PyTorch's names.
CUDNN_SHAPES = [*SHAPES, (256, 100, 1024, 1024)]
PRECISIONS = {"float32": "highest", "TF32": "default"}  # JAX's names.
TOLERANCES = {"float32": 1e-4, "TF32": 1e-2}
ROUNDS, SECONDS_A_TURN = 5, 0.1


def built(loop: Callable[..., keras.Layer], name: str, shape: Shape) -> keras.Layer:
    """With random weights that are the same on every backend."""
    layer = loop(CELLS[name](shape[-1]), return_sequences=True, return_state=True)
    layer.build(shape[:3])
    rng, shapes = np.random.default_rng(1), [weight.shape for weight in layer.weights]
    layer.set_weights([rng.normal(0, s[0] ** -0.5 if len(s) > 1 else 0.5, s) for s in shapes])
    return layer


def checked_inputs(is_masked: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """The mask pads on the right, has gaps anywhere, and leaves one row empty."""
    x, mask = Case("", CHECKED_SHAPE, is_ragged=True).inputs()
    mask &= np.random.default_rng(2).random(mask.shape) < 0.8
    mask[-1] = False
    return x, mask if is_masked else None


def loss_of(outputs: Any) -> Any:
    return keras.ops.sum(outputs * outputs)


def save(file: Path) -> None:
    arrays = {}
    for name, is_masked in product(CELLS, (False, True)):
        layer, (x, mask) = built(Recurrent, name, CHECKED_SHAPE), checked_inputs(is_masked)
        x = tf.Variable(x)
        with tf.GradientTape() as tape:
            results = layer(x, mask=mask, training=True)
            loss = loss_of(results[0])
        gradients = tape.gradient(loss, [x, *layer.trainable_weights])
        arrays |= {f"{name} {is_masked} {i}": t for i, t in enumerate([*results, *gradients])}
    np.savez(file, **arrays)


def in_jax(
    layer: keras.Layer, x: np.ndarray, mask: np.ndarray | None, precision: str, device: str = "gpu"
) -> list[Pass]:
    """Forward, to the outputs and last states; and both ways, to those and the gradients."""

    def forward(x: Any, weights: list[Any], mask: Any) -> Any:
        with jax.default_matmul_precision(PRECISIONS[precision]):
            return layer.stateless_call(weights, [], x, mask=mask, training=True)[0]

    def both_ways(x: Any, weights: list[Any], mask: Any) -> Any:
        def loss(x: Any, weights: list[Any]) -> Any:
            results = forward(x, weights, mask)
            return loss_of(results[0]), results

        (d_x, d_weights), results = jax.grad(loss, (0, 1), has_aux=True)(x, weights)
        return results, [d_x, *d_weights]

    arguments = jax.device_put((x, layer.get_weights(), mask), jax.devices(device)[0])
    return [
        partial(lambda function: jax.block_until_ready(function(*arguments)), jax.jit(function))
        for function in (forward, both_ways)
    ]


def in_cudnn(case: Case, precision: str) -> list[Pass]:
    torch.backends.cudnn.allow_tf32 = precision == "TF32"
    stock = getattr(torch.nn, IN_CUDNN[case.kind])
    layer = _filled(stock(*case.shape[2:]), case.weights(), case).cuda()
    x = torch.from_numpy(case.inputs()[0]).transpose(0, 1).contiguous().cuda().requires_grad_()
    assert torch.backends.cudnn.is_acceptable(x), "PyTorch would not use cuDNN."

    def run(is_both_ways: bool) -> Any:
        with torch.set_grad_enabled(is_both_ways):
            y = layer(x)[0]
        found = torch.autograd.grad((y * y).sum(), [x, *layer.parameters()]) if is_both_ways else y
        torch.cuda.synchronize()
        return found

    return [partial(run, False), partial(run, True)]


def error(found: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest ‖found − expected‖ / ‖expected‖ of any tensor."""
    pairs = zip(map(np.asarray, found), map(np.asarray, expected), strict=True)
    return np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs])


def milliseconds(passes: Sequence[Pass]) -> np.ndarray:
    """The median of each. They take turns, after one that compiles and warms them."""

    def take_turn(run: Pass) -> float:
        times: list[float] = []
        while sum(times) < SECONDS_A_TURN or len(times) < 3:
            started = time.perf_counter()
            run()
            times.append(time.perf_counter() - started)
        return 1000 * statistics.median(times)

    return np.median([[take_turn(run) for run in passes] for _ in range(1 + ROUNDS)][1:], 0)


def values(file: Path, names: Sequence[str]) -> None:
    saved, failed = np.load(file), []
    print_header("Cell", "Mask", "float32 against CPU", "against Recurrent", "TF32 against CPU")
    for name, is_masked in product(names, (False, True)):
        passes = partial(in_jax, built(stock_rnn, name, CHECKED_SHAPE), *checked_inputs(is_masked))
        cpu, exact, rounded = (
            passes(*how)[1]() for how in [("float32", "cpu"), ("float32",), ("TF32",)]
        )
        arrays = (saved[key] for key in saved if key.startswith(f"{name} {is_masked} "))
        ours = [next(arrays) for _ in cpu[0]], list(arrays)
        errors = [list(map(error, *pair)) for pair in [(exact, cpu), (exact, ours), (rounded, cpu)]]
        print_row(name, is_masked, *("{:.1e}, gradients {:.1e}".format(*pair) for pair in errors))
        if not np.max(errors[:2]) < TOLERANCES["float32"]:
            failed.append(name)
    assert not failed, f"In float32, these differ: {failed}."


def cudnn() -> None:
    times = ("Forward, ms", "cuDNN", "Both ways, ms", "cuDNN")
    print_header("Cell", "B, T, D, H", "Precision", *times, "Difference in x's gradient")
    for name, shape, precision in product(IN_CUDNN, CUDNN_SHAPES, PRECISIONS):
        case, layer = Case(name, shape, is_ragged=False), built(stock_rnn, name, shape)
        layer.set_weights(case.weights())
        ours, theirs = in_jax(layer, case.inputs()[0], None, precision), in_cudnn(case, precision)
        difference = error(ours[1]()[1][:1], [theirs[1]()[0].transpose(0, 1).cpu()])
        assert difference < TOLERANCES[precision], f"cuDNN differs by {difference:.2g} in {case}."
        found = (f"{ms:.3g}" for ms in milliseconds([ours[0], theirs[0], ours[1], theirs[1]]))
        print_row(name, ", ".join(map(str, shape)), precision, *found, f"{difference:.1e}")


def cells() -> None:
    print_header(f"Cell at {TIMED_SHAPE}, TF32", "Forward, ms", "Both ways, ms")
    x, _ = Case("", TIMED_SHAPE, is_ragged=False).inputs()
    for name in CELLS:
        passes = in_jax(built(stock_rnn, name, TIMED_SHAPE), x, None, "TF32")
        print_row(name, *(f"{ms:.3g}" for ms in milliseconds(passes)))


def stock_rnn(cell: keras.Layer, **options: bool) -> keras.Layer:
    return keras.layers.RNN(cell, zero_output_for_mask=True, **options)


# Not those of timing.py, which needs all of Recurra's dependencies.
def print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("save", "values", "cudnn", "cells"))
    parser.add_argument("--file", type=Path, default="recurrent.npz", help="of Recurrent's values")
    parser.add_argument("--cells", nargs="+", choices=CELLS, default=CELLS, help="for `values`")
    arguments = parser.parse_args()
    backend = "tensorflow" if arguments.part == "save" else "jax"
    if keras.backend.backend() != backend:
        parser.error(f"{arguments.part} needs KERAS_BACKEND={backend}.")
    if arguments.part == "save":
        return save(arguments.file)

    libraries = (f"{name} {version(name)}" for name in ("keras", "jax", "torch"))
    card = jax.devices("gpu")[0].device_kind
    print(card, *libraries, f"cuDNN {torch.backends.cudnn.version()}", sep=", ", end="\n\n")
    check = partial(values, arguments.file, arguments.cells)
    return {"values": check, "cudnn": cudnn, "cells": cells}[arguments.part]()


if __name__ == "__main__":
    main()
