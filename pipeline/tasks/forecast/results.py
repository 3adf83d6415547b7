"""Scores of backtests, beside those of naive and seasonal naive. One that is undefined is None."""

import math
import warnings
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from recurra.data.timelines.history import History

Predictions = Sequence[dict[str, Any]]
Scores = dict[str, float | None]

BASELINES = ("naive", "seasonal_naive")

_ROUNDING = 1e-9
_COVERAGE_MISSED = 0.15


class Backtests(NamedTuple):
    """Each is [forecasts, steps ahead, targets], and the quantiles have one more axis."""

    truth: np.ndarray
    scale: np.ndarray  # The error of seasonal naive in the history before the backtests.
    point: np.ndarray
    quantiles: np.ndarray

    def at(self, *where: Any) -> "Backtests":
        return Backtests(*(each[where] for each in self))


def score(examples: Sequence[History], predictions: Predictions) -> Scores:
    return scores_of(of_model(examples, predictions), predictions[0]["levels"])


def baselines(examples: Sequence[History], predictions: Predictions) -> dict[str, Scores]:
    levels = predictions[0]["levels"]
    return {name: scores_of(of_baseline(examples, name, levels), levels) for name in BASELINES}


def verdict(scores: Scores, others: dict[str, Scores]) -> str | None:
    """What the model loses to, if anything."""
    losses = [
        f"its {metric.upper()} is {ours:.4g}, against {theirs:.4g} for {name.replace('_', ' ')}"
        for metric in ("mase" if scores["mase"] is not None else "mae", "rmse")
        for name in [min(others, key=lambda name: others[name][metric] or 0)]
        if (ours := scores[metric] or 0) > (theirs := others[name][metric] or 0) * 1.001 + _ROUNDING
    ]
    return "; ".join(losses) or None


def findings(validation: Sequence[History], scores: Scores) -> list[str]:
    return []  # The baselines' verdict says it.


def findings_of_test(scores: Scores, legend: dict[str, Any]) -> list[str]:
    promised, covered = legend["levels"][-1] - legend["levels"][0], scores["coverage"]
    if covered is None or covered > promised - _COVERAGE_MISSED:
        return []
    return [
        f"The {promised:.0%} interval covers only {covered:.0%} of the test readings, so do not "
        "rely on it. The validation period was short, or calmer than the test's. Add history, or "
        "raise data.validation_fraction."
    ]


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    for key in ("horizon", "levels", "frequency", "covariates"):
        if legend[key] != live_legend[key]:
            return f"it has the {key} {legend[key]}, and the live version {live_legend[key]}"
    return None


def scores_of(backtests: Backtests, levels: Sequence[float]) -> Scores:
    truth, misses = backtests.truth, backtests.truth[..., None] - backtests.quantiles
    shares, counts = np.asarray(levels), ~np.isnan(truth)
    is_inside = (misses[..., 0] >= 0) & (misses[..., -1] <= 0)
    return {name: error_of(backtests, name) for name in _ERRORS} | {
        "pinball": _defined(
            lambda: np.maximum(shares * misses, (shares - 1) * misses)[counts].mean()
        ),
        "coverage": _defined(is_inside[counts].mean) if len(levels) > 1 else None,
    }


def error_of(backtests: Backtests, metric: str) -> float | None:
    return _defined(lambda: _ERRORS[metric](np.abs(backtests.point - backtests.truth), backtests))


def _defined(measure: Callable[[], Any]) -> float | None:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        value = float(measure())
    return value if math.isfinite(value) else None


def _by_forecast(terms: np.ndarray) -> float:
    """The mean of each forecast's mean, without the terms that divide by zero."""
    return np.nanmean(np.nanmean(np.where(np.isinf(terms), np.nan, terms), axis=1))


_ERRORS: dict[str, Callable[[np.ndarray, Backtests], float]] = {
    "smape": lambda errors, b: 200 * _by_forecast(errors / (np.abs(b.truth) + np.abs(b.point))),
    "mase": lambda errors, b: _by_forecast(errors / b.scale),
    "rmse": lambda errors, _: np.sqrt(np.nanmean(errors**2)),
    "mae": lambda errors, _: np.nanmean(errors),
    "wape": lambda errors, b: np.nansum(errors) / np.nansum(np.abs(b.truth)),
}


def of_model(examples: Sequence[History], predictions: Predictions) -> Backtests:
    truth, scale = _truth_and_scale(examples)
    point, quantiles = (
        np.array([p[key] for p in predictions]) for key in ("forecast", "quantiles")
    )
    return Backtests(truth, scale, point.reshape(truth.shape), quantiles.reshape(*truth.shape, -1))


def of_baseline(examples: Sequence[History], name: str, levels: Sequence[float]) -> Backtests:
    """Its intervals are normal, and widen as those of a random walk do."""
    truth, scale = _truth_and_scale(examples)
    lag, ahead = _season(examples[0]) if name == "seasonal_naive" else 1, np.arange(truth.shape[1])
    point = np.array([_latest_cycle(each.past, lag)[ahead % lag] for each in examples])
    deviations = np.nan_to_num([_usual_changes(each, lag)[1] for each in examples])
    spread = deviations[:, None] * np.sqrt(ahead // lag + 1)[:, None]
    reach = spread[..., None] * [NormalDist().inv_cdf(level) for level in levels]
    return Backtests(truth, scale, point, point[..., None] + reach)


def _truth_and_scale(examples: Sequence[History]) -> tuple[np.ndarray, np.ndarray]:
    truth = np.array([each.truth for each in examples])
    scale = np.array([_usual_changes(each, _season(each))[0] for each in examples])
    return truth, np.broadcast_to(scale[:, None], truth.shape)


def _season(history: History) -> int:
    return (history.timeline.columns.season or [1])[0]


def _usual_changes(history: History, lag: int) -> np.ndarray:
    assert history.scored
    return history.timeline.usual_changes(lag, history.scored.start)


def _latest_cycle(past: np.ndarray, lag: int) -> np.ndarray:
    """[lag, K]: the latest reading at each phase, or else the latest of all."""
    cycle = past[-lag:]
    if len(cycle) == lag and not np.isnan(cycle).any():
        return cycle
    whole = np.pad(past, [(-len(past) % lag, 0), (0, 0)], constant_values=np.nan)
    cycles = whole.reshape(-1, lag, past.shape[1])[::-1]
    found = np.take_along_axis(cycles, (cycles == cycles).argmax(axis=0)[None], axis=0)[0]
    return found if lag == 1 else np.where(found == found, found, _latest_cycle(past, 1))
