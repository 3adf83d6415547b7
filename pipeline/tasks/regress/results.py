"""Scores and pictures of predicted numbers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from recurra.data.examples import Example
from recurra.pipeline.spreadsheet import write_csv

Predictions = Sequence[dict[str, Any]]

_LEAST_R2 = 0.05
_MOST_PANELS, _MOST_POINTS = 6, 3000


def score(examples: Sequence[Example], predictions: Predictions) -> dict[str, float | None]:
    return _scores(*_pair(examples, predictions))


def findings(validation: Sequence[Example], scores: dict[str, float | None]) -> list[str]:
    if scores["r2"] is None or scores["r2"] >= _LEAST_R2:
        return []
    return [
        f"The model's R² on validation is {scores['r2']:.2f}, so it is not clearly better than "
        "always answering the mean. Check data.input and data.target, or add records."
    ]


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    return None  # The interface holds the targets.


def truth_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.target for example in examples], float)


def draw(
    examples: Sequence[Example],
    predictions: Predictions,
    targets: Sequence[str],
    folder: Path,
    split: str,
) -> None:
    truth, predicted = _pair(examples, predictions)
    rows = [
        {"target": t} | _scores(truth[:, [n]], predicted[:, [n]]) for n, t in enumerate(targets)
    ]
    write_csv(folder / f"{split}_by_target.csv", rows)
    columns = min(3, len(targets))
    lines = -(-min(_MOST_PANELS, len(targets)) // columns)
    figure = Figure(figsize=(4.5 * columns, 4.3 * lines), layout="constrained")
    shown = slice(None, None, len(truth) // _MOST_POINTS + 1)
    for number, name in enumerate(targets[:_MOST_PANELS]):
        axes = figure.add_subplot(lines, columns, number + 1)
        axes.scatter(truth[shown, number], predicted[shown, number], s=10, alpha=0.5)
        axes.axline((truth[0, number],) * 2, slope=1, color="black", linewidth=0.8)
        axes.set(xlabel="True", ylabel="Predicted")
        axes.locator_params(nbins=4)  # So that long numbers do not run together.
        axes.set_title(f"{name[:30]}, {split}: RMSE {rows[number]['rmse']:.3g}", parse_math=False)
    figure.savefig(folder / f"{split}_predictions.png", dpi=100)


def _pair(examples: Sequence[Example], predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    truth = truth_of(examples)
    return truth, np.reshape([row["prediction"] for row in predictions], truth.shape)


def _scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
    """R² is the mean over the targets that vary, and undefined if none does."""
    squares, varies = np.mean((predicted - truth) ** 2, axis=0), np.ptp(truth, axis=0) > 0
    unexplained = squares[varies] / truth.var(axis=0)[varies]
    return {
        "rmse": float(squares.mean() ** 0.5),
        "mae": float(np.abs(predicted - truth).mean()),
        "r2": float(1 - unexplained.mean()) if varies.any() else None,
    }
