"""Piano rolls, drawn."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from recurra.media.music import KEYS, LOWEST


def rolls_picture(rolls: Mapping[str, np.ndarray], prompted: int) -> Figure:
    figure = Figure(figsize=(10, 0.6 + 2 * len(rolls)), layout="constrained")
    panels = figure.subplots(len(rolls), sharex=True, sharey=True)
    for axes, (title, roll) in zip(panels, rolls.items(), strict=True):
        extent = (0, max(1, len(roll)), LOWEST - 0.5, LOWEST + KEYS - 0.5)
        style = {"aspect": "auto", "origin": "lower", "interpolation": "nearest"}
        axes.imshow(roll.T, "Blues", vmin=0, vmax=1.2, extent=extent, **style)
        axes.axvline(prompted, color="grey", linestyle="--", linewidth=1)
        axes.set(title=title, ylabel="MIDI pitch")
    pitches = np.nonzero(np.concatenate(list(rolls.values())))[1] + LOWEST
    panels[-1].set(
        xlabel="Step; the prompt ends at the dashed line",
        xlim=(0, max(map(len, rolls.values()))),
        ylim=(pitches.min(initial=60) - 3, pitches.max(initial=60) + 3),
    )
    return figure
