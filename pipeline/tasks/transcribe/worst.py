"""The transcripts with the highest error rates, as a table and beside their inputs."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from recurra.data.examples import Example
from recurra.pipeline.spreadsheet import write_csv
from recurra.pipeline.tasks.transcribe.results import score

ROWS_DRAWN = 6

_ROWS_LISTED = 100
_LONGEST_SHOWN = 110


class Scored(NamedTuple):
    example: Example
    text: str
    rates: dict[str, float]


def ranked(examples: Sequence[Example], predictions: Sequence[dict[str, Any]]) -> list[Scored]:
    pairs = zip(examples, predictions, strict=True)
    rows = [Scored(example, row["text"], score([example], [row])) for example, row in pairs]
    return sorted(rows, key=lambda row: -row.rates["cer"])[:_ROWS_LISTED]


def write_table(path: Path, rows: Sequence[Scored]) -> None:
    write_csv(
        path,
        [
            {"place": str(example.place), "target": example.target[0], "output": text}
            | {name: round(rate, 4) for name, rate in rates.items()}
            for example, text, rates in rows
        ],
    )


def picture(rows: Sequence[Scored], steps: Sequence[np.ndarray], kind: str, split: str) -> Figure:
    """`steps` are each row's, as the model reads them."""
    warnings.filterwarnings("ignore", "Glyph .* missing")  # The table has every character.
    figure = Figure(figsize=(11, 0.5 + 1.4 * len(rows)), layout="constrained")
    figure.suptitle(f"The worst transcripts of the {split} data")
    panels = figure.subplots(len(rows), squeeze=False)[:, 0]
    for axes, (example, text, rates), read in zip(panels, rows, steps, strict=True):
        if read.size and kind == "image":
            axes.imshow(read.T, "Greys")
        elif read.size:
            axes.imshow(read.T[:512], "magma", aspect="auto", origin="lower")
        lines = [
            f"{str(example.place)[-80:]}: {rates['cer']:.0%} wrong",
            f"target  {example.target[0][:_LONGEST_SHOWN]!r}",
            f"output  {text[:_LONGEST_SHOWN]!r}",
        ]
        axes.set_title("\n".join(lines), loc="left", size=9, family="monospace", parse_math=False)
        axes.set(xticks=[], yticks=[], anchor="W")
    return figure
