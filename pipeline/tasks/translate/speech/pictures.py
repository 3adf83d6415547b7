"""What a speaker says, beside a recording of the same."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from recurra.data.features.spectrogram import FRAMES_A_SECOND


def spectrograms_picture(rows: Sequence[tuple[str, np.ndarray, np.ndarray]]) -> Figure:
    """Each row has its text, and the standardised frames of the recording and the model's WAV."""
    figure = Figure(figsize=(10, 0.6 + 1.7 * len(rows)), layout="constrained")
    panels = figure.subplots(len(rows), 2, sharex="row", sharey=True, squeeze=False)
    for pair, (text, *sounds) in zip(panels, rows, strict=True):
        for axes, name, frames in zip(pair, ("Recorded", "Generated"), sounds, strict=True):
            extent = (0, len(frames) / FRAMES_A_SECOND, 0, frames.shape[1])
            axes.imshow(
                frames.T, "magma", aspect="auto", origin="lower", clim=(-3, 3), extent=extent
            )
            axes.set_title(f"{name}: {text[:50]}", size=10, parse_math=False)
        pair[0].set(xlim=(0, max(map(len, sounds)) / FRAMES_A_SECOND), ylabel="Mel band")
    figure.supxlabel("Seconds", size=10)
    return figure
