"""What the tasks that have a fixed set of labels share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recurra.data.splits import Splits
from recurra.errors import excerpt

_MOST_DRAWN = 100
_MOST_WITH_COUNTS = 25


def known_classes(splits: Splits, earlier: dict[str, Any] | None) -> list[str]:
    """An earlier model's classes keep their places, and new ones follow them."""
    own = sorted(splits.train.label_counts())
    return list(dict.fromkeys([*(earlier["classes"] if earlier else []), *own]))


def unseen_labels(splits: Splits, known: Iterable[str]) -> list[str]:
    findings = []
    for name, examples in splits.by_name().items():
        if unseen := examples.label_counts().keys() - set(known):
            rows = examples.with_labels(unseen)
            label = rows[0].label or next(each for each in rows[0].target if each in unseen)
            findings.append(
                f"{rows[0].place}: training lacks the label {excerpt(label)}. The {len(rows):,} "
                f"{name} records with such labels count as wrong. Correct them, or add their "
                "classes to training."
            )
    return findings


def lost_classes(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    if not (lost := set(live_legend["classes"]) - set(legend["classes"])):
        return None
    return f"it lacks {len(lost):,} of the live version's classes, such as {excerpt(min(lost))}"


def no_better_than_a_constant(truth: Sequence[Any], accuracy: float, things: str) -> list[str]:
    counts = Counter(truth)
    ((commonest, count),) = counts.most_common(1)
    share = count / len(truth)
    standard_error = (share * (1 - share) / len(truth)) ** 0.5
    if len(counts) == 1 or accuracy > share + standard_error:
        return []
    return [
        f"The model is right on {accuracy:.0%} of {len(truth):,} validation {things}, which is "
        f"not clearly better than always answering {excerpt(commonest)} ({share:.0%}). Check "
        "data.input and the data report, or add data."
    ]


def draw_confusion(truth: list[str], predicted: list[str], folder: Path, split: str) -> None:
    # Only now, as data is read and refused before these are needed.
    from matplotlib.figure import Figure
    from sklearn.metrics import confusion_matrix

    frequencies = Counter(truth + predicted)
    classes = sorted(label for label, _ in frequencies.most_common(_MOST_DRAWN))
    counts = confusion_matrix(truth, predicted, labels=classes)
    totals = Counter(truth)
    shares = counts / np.array([[max(1, totals[label])] for label in classes])

    inches = max(6.0, 3.5 + 0.13 * len(classes))
    figure = Figure(figsize=(inches + 1, inches), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="Share of the true class", shrink=0.6)
    is_small = len(classes) <= _MOST_WITH_COUNTS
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
