"""Scores of a transducer's predictions, over the values that count."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recurra.data.examples import Example
from recurra.pipeline.tasks.transduce.examples import counts

Predictions = Sequence[dict[str, Any]]

# A float32 probability near 1 tells no finer, so a wrong bit costs at most 24 bits.
_LEAST_PROBABILITY = 2.0**-24
_CLEARLY_BETTER = 0.95


def score(examples: Sequence[Example], predictions: Predictions) -> dict[str, float]:
    """`cost_bits` and `bit_errors` are for a sequence, and the others for a value."""
    truth = np.concatenate([example.target for example in examples])
    counted = ~np.isnan(truth)
    truth = truth[counted]

    def gathered(name: str) -> np.ndarray:
        return np.concatenate([row[name] for row in predictions], dtype=float)[counted]

    errors = np.abs(gathered("outputs") - truth)
    if "probabilities" not in predictions[0]:
        return {"mse": float(np.mean(errors**2)), "mae": float(errors.mean())}
    doubts, sequences = np.abs(gathered("probabilities") - truth), sum(map(counts, examples))
    return {
        "bit_errors": float(errors.sum() / sequences),
        "bit_error_rate": float(errors.mean()),
        "cost_bits": float(np.log2(1 / np.maximum(1 - doubts, _LEAST_PROBABILITY)).sum())
        / sequences,
        "mse": float(np.mean(doubts**2)),
    }


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    truth = np.ma.masked_invalid(np.concatenate([example.target for example in validation]))
    constant = float(np.ma.mean((truth - truth.mean(axis=0)) ** 2))
    if not constant or scores["mse"] < _CLEARLY_BETTER * constant:
        return []
    return [
        f"The model's mean squared error on validation, {scores['mse']:.3g}, is not clearly better "
        f"than a constant answer's, {constant:.3g}. Train for longer, or try another model.cell. "
        "A target that depends on later steps needs a bidirectional model."
    ]


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    kind, live_kind = legend["output_kind"], live_legend["output_kind"]
    return None if kind == live_kind else f"it gives {kind}, and the live version {live_kind}"
