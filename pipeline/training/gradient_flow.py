"""How far back in time a gradient reaches, as a picture and a table for the run."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recurra.models import Recurrent
from recurra.models.pooling import last_step
from recurra.pipeline.training.encoder import first_forward_layer, front_end_of

_ROWS = 16
_MAX_DISTANCE = 500


def write_gradient_flow(
    folder: Path,
    model: keras.Model,
    weights: Mapping[str, list[np.ndarray]],
    sequences: Sequence[np.ndarray],
    stride: int,
) -> None:
    """A curve for each set of `weights`, which are left in `model` in turn.

    It follows the first recurrent layer's forward direction, on the longest of `sequences`.
    """
    front_end = front_end_of(model)
    layer = first_forward_layer(model)
    rows = [row[: _MAX_DISTANCE * stride] for row in sorted(sequences, key=len)[-_ROWS:]]
    lengths = np.array([len(row) for row in rows])
    longest = max(1, lengths.max())
    steps = keras.utils.pad_sequences(rows, longest, rows[0].dtype, "post")
    batch = {"steps": steps, "mask": np.arange(longest) < lengths[:, None]}

    gradient, curves = tf.function(_input_gradient, autograph=False), {}
    for name, values in weights.items():
        model.set_weights(values)
        x, mask = front_end(batch)
        curves[name] = _by_distance(gradient(layer, x, mask).numpy(), mask.numpy())
    with (folder / "gradient_flow.csv").open("w", newline="") as file:
        table = zip(range(longest), *curves.values(), strict=False)
        csv.writer(file).writerows([["distance", *curves], *table])
    _draw(curves, stride).savefig(folder / "gradient_flow.png", dpi=110)


def _input_gradient(layer: Recurrent, x: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Of a random error of norm 1 at each row's last output."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        output = layer(x, mask=mask)
        last = last_step(output, mask) if layer.return_sequences else output
    error = tf.math.l2_normalize(tf.random.stateless_normal(tf.shape(last), [0, 0]), -1)
    return tf.convert_to_tensor(tape.gradient(last, x, error))


def _by_distance(gradients: np.ndarray, mask: np.ndarray) -> list[float]:
    """The median norm over rows, by steps before the row's last."""
    # In 64 bits, as the square of a faint gradient underflows in 32.
    norms = np.linalg.norm(gradients.astype(float), axis=-1)
    distances = mask.sum(1, keepdims=True) - mask.cumsum(1)
    return [float(np.median(norms[mask & (distances == d)])) for d in range(mask.sum(1).max())]


def _draw(curves: Mapping[str, list[float]], stride: int) -> Figure:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, norms in curves.items():
        axes.plot(norms, ".-", markersize=4, label=name)
    axes.set_yscale("log", nonpositive="mask")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    unit = f", each of about {stride} in the data" if stride > 1 else ""
    axes.set(
        title="How far back the first recurrent layer's gradient reaches",
        xlabel=f"Steps before the last output{unit}",
        ylabel="Norm of the gradient at that step's input",
    )
    axes.grid(alpha=0.3)
    axes.legend()
    return figure
