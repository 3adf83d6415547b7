"""Where a translator looks."""

import numpy as np
from matplotlib.figure import Figure

_MOST_NAMED = 60


def attention_picture(weights: np.ndarray, read: list[str] | None, written: list[str]) -> Figure:
    """`weights` has a row for each written token and for the end."""
    rows, columns = (min(_MOST_NAMED, size) for size in weights.shape)
    figure = Figure(figsize=(max(5, 3 + 0.25 * columns), 2.5 + 0.25 * rows), layout="constrained")
    axes = figure.subplots()
    if weights.size:
        figure.colorbar(
            axes.imshow(weights, "Blues", aspect="auto", vmin=0, vmax=1), label="Weight"
        )
    if read and len(read) <= _MOST_NAMED:
        turn = 90 if max(map(len, read)) > 2 else 0
        axes.set_xticks(range(len(read)), [t[:30] for t in read], rotation=turn, parse_math=False)
    if len(written) < _MOST_NAMED:
        names = [*(token[:30] for token in written), "(end)"]
        axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="Source", ylabel="Output", title="Attention of the decoder's top layer")
    return figure
