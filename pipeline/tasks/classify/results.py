"""Scores and pictures of a classifier's predictions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from recurra.data.examples import Example
from recurra.pipeline.spreadsheet import write_csv
from recurra.pipeline.tasks.labels import draw_confusion, lost_classes, no_better_than_a_constant

Predictions = Sequence[dict[str, Any]]

_BINS = 10


def score(examples: Sequence[Example], predictions: Predictions) -> dict[str, float]:
    """With several labels a row, `accuracy` is the share of rows that get exactly theirs."""
    truth, predicted, _ = _labels(examples, predictions)
    scores = {"accuracy": float(accuracy_score(truth, predicted))}
    if "labels" not in predictions[0]:
        confidences = np.array([np.max(row["probabilities"]) for row in predictions])
        return scores | {
            "macro_f1": float(f1_score(truth, predicted, average="macro", zero_division=0)),
            "calibration_error": _calibration_error(confidences, np.equal(truth, predicted)),
        }
    used = np.flatnonzero((truth + predicted).any(axis=0)).tolist() or [0]
    return scores | {
        f"{mean}_f1": float(f1_score(truth, predicted, labels=used, average=mean, zero_division=0))
        for mean in ("macro", "micro")
    }


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    truth = [example.label or ", ".join(example.target) for example in validation]
    return no_better_than_a_constant(truth, scores["accuracy"], "records")


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    if legend.get("multi_label") != live_legend.get("multi_label"):
        return "only one of it and the live version gives several labels a row"
    return lost_classes(legend, live_legend)


def draw(examples: Sequence[Example], predictions: Predictions, folder: Path, split: str) -> None:
    truth, predicted, classes = _labels(examples, predictions)
    if "labels" not in predictions[0]:
        draw_confusion(truth, predicted, folder, split)
    elif classes:
        figures = precision_recall_fscore_support(truth, predicted, zero_division=0)
        names = ("label", "precision", "recall", "f1", "records")
        rows = zip(classes, *(each.tolist() for each in figures), strict=False)
        write_csv(
            folder / f"{split}_by_label.csv", [dict(zip(names, r, strict=True)) for r in rows]
        )


def _labels(examples: Sequence[Example], predictions: Predictions) -> tuple[Any, Any, list[str]]:
    """Lists of labels, or for several a row, a column of flags for each of the listed classes."""
    truth = [example.target for example in examples]
    if "labels" not in predictions[0]:
        return truth, [row["label"] for row in predictions], []
    binarizer = MultiLabelBinarizer()
    flags = binarizer.fit_transform([*truth, *(row["labels"] for row in predictions)])
    # Two more, as scikit-learn takes a lone column for a choice of one label.
    flags = np.pad(flags, [(0, 0), (0, 2)])
    return flags[: len(truth)], flags[len(truth) :], binarizer.classes_.tolist()


def _calibration_error(confidences: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, among rows of about the same confidence."""
    bins = np.minimum(confidences * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidences - is_right)).sum() / len(bins))
