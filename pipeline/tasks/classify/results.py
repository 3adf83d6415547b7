"""Scores, pictures and summaries of a classifier's predictions."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

from recurra.data.examples import Example
from recurra.errors import excerpt

Predictions = Sequence[dict[str, Any]]

_MAX_CLASSES_DRAWN = 100
_MAX_CLASSES_WITH_COUNTS = 25


def score(examples: Sequence[Example], predictions: Predictions) -> dict[str, float]:
    truth, predicted = _labels(examples, predictions)
    return {
        "accuracy": float(accuracy_score(truth, predicted)),
        "macro_f1": float(f1_score(truth, predicted, average="macro", zero_division=0)),
    }


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    counts = Counter(example.target for example in validation)
    ((commonest, count),) = counts.most_common(1)
    share = count / len(validation)
    standard_error = (share * (1 - share) / len(validation)) ** 0.5
    if len(counts) == 1 or scores["accuracy"] > share + standard_error:
        return []
    return [
        f"The model is right on {scores['accuracy']:.0%} of {len(validation):,} validation "
        f"records, which is not clearly better than always answering {excerpt(commonest)} "
        f"({share:.0%}). Check data.input and the data report, or add data."
    ]


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    if not (lost := set(live_legend["classes"]) - set(legend["classes"])):
        return None
    return f"it lacks {len(lost):,} of the live version's classes, such as {excerpt(min(lost))}"


def draw(examples: Sequence[Example], predictions: Predictions, folder: Path, split: str) -> None:
    truth, predicted = _labels(examples, predictions)
    frequencies = Counter(truth + predicted)
    classes = sorted(label for label, _ in frequencies.most_common(_MAX_CLASSES_DRAWN))
    counts = confusion_matrix(truth, predicted, labels=classes)
    totals = Counter(truth)
    shares = counts / np.array([[max(1, totals[label])] for label in classes])

    inches = max(6.0, 3.5 + 0.13 * len(classes))
    figure = Figure(figsize=(inches + 1, inches), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="Share of the true class", shrink=0.6)
    is_small = len(classes) <= _MAX_CLASSES_WITH_COUNTS
    names = [label if len(label) <= 30 else f"{label[:29]}…" for label in classes]
    # A label is not a formula, even with dollar signs in it.
    style: dict[str, Any] = {"fontsize": 10 if is_small else 7, "parse_math": False}
    rotation = 0 if is_small and max(map(len, names)) <= 3 else 90
    axes.set_xticks(range(len(classes)), names, rotation=rotation, **style)
    axes.set_yticks(range(len(classes)), names, **style)
    if is_small:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    part = f", commonest {len(classes)} classes" if len(classes) < len(frequencies) else ""
    axes.set(xlabel="Predicted", ylabel="True", title=f"Confusion on {split} data{part}")
    figure.savefig(folder / f"{split}_confusion_matrix.png", dpi=110)


def _labels(examples: Sequence[Example], predictions: Predictions) -> tuple[list[str], list[str]]:
    return [str(example.target) for example in examples], [p["label"] for p in predictions]
