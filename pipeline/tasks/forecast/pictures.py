"""A run's backtests, as pictures and as tables by step ahead, by series and by origin."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recurra.data.frequency import Frequency
from recurra.data.timelines.history import History
from recurra.data.timelines.stamps import shown
from recurra.pipeline.spreadsheet import write_csv
from recurra.pipeline.tasks.forecast import results
from recurra.pipeline.tasks.forecast.results import BASELINES, Backtests

_PANELS = 6
_SHORT_HORIZON, _STEPS_IN_A_ROW = 4, 120
_MOST_ROWS = 2000
_COLOURS = {"model": "C0", "naive": "C7", "seasonal_naive": "C1"}


def write(
    folder: Path,
    split: str,
    examples: Sequence[History],
    predictions: results.Predictions,
    legend: dict[str, Any],
) -> dict[str, dict[int, float]]:
    """Returns the curves of the error by step ahead."""
    levels = legend["levels"]
    contenders = {"model": results.of_model(examples, predictions)}
    contenders |= {name: results.of_baseline(examples, name, levels) for name in BASELINES}
    scores = {name: results.scores_of(each, levels) for name, each in contenders.items()}
    metric = "mase" if scores["model"]["mase"] is not None else "mae"
    loss = results.verdict(scores.pop("model"), scores)

    def row(*where: Any) -> dict[str, Any]:
        own = results.scores_of(contenders["model"].at(*where), levels)
        return own | {
            f"{metric}_{name}": results.error_of(contenders[name].at(*where), metric)
            for name in BASELINES
        }

    def table(name: str, key: Callable[[History], Hashable]) -> None:
        groups: dict[Any, list[int]] = defaultdict(list)
        for number, example in enumerate(examples):
            groups[key(example)].append(number)
        kept = (
            sorted(groups)[:: len(groups) // _MOST_ROWS + 1]
            if name == "origin"
            else list(groups)[:_MOST_ROWS]
        )
        write_csv(folder / f"{split}_by_{name}.csv", [{name: k} | row(groups[k]) for k in kept])

    by_step = [
        {"step": h + 1} | row(slice(None), slice(h, h + 1)) for h in range(legend["horizon"])
    ]
    write_csv(folder / f"{split}_by_step.csv", by_step)
    table("series", lambda example: example.series or "")
    table("origin", _origin)
    title = f"{split.title()} backtests" + (f". THE MODEL LOSES: {loss}" if loss else "")
    figures = {
        "by_step": _of_steps(by_step, metric, levels),
        "forecasts": _of_forecasts(examples, contenders, legend),
    }
    for name, figure in figures.items():
        figure.suptitle(title, color="firebrick" if loss else "black", wrap=True, parse_math=False)
        figure.savefig(folder / f"{split}_{name}.png", dpi=100)
    curve = {each["step"]: each[metric] for each in by_step if each[metric] is not None}
    return {f"{split}_{metric}_by_step": curve}


def _origin(example: History) -> Any:
    """The time of the last step that was read, or how far that lies from training's end."""
    line, last = example.timeline, example.origin - 1
    if line.time is None or line.offset is None:
        return line.start + example.origin
    return shown(line.time[last], line.offset[last], _has_dates(example))


def _has_dates(example: History) -> bool:
    return Frequency.parse(example.timeline.columns.frequency or "1").has_dates


def _of_steps(rows: list[dict[str, Any]], metric: str, levels: Sequence[float]) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    errors, coverage = figure.subplots(1, 2, sharex=True)

    def draw(axes: Axes, key: str, name: str) -> None:
        values = np.array([row[key] for row in rows], float)
        style: Any = {"color": _COLOURS[name], "label": name.replace("_", " "), "markersize": 4}
        axes.plot(np.arange(len(rows)) + 1, values, "o-" if len(rows) < 50 else "-", **style)

    for name in _COLOURS:
        draw(errors, metric if name == "model" else f"{metric}_{name}", name)
    draw(coverage, "coverage", "model")
    coverage.axhline(levels[-1] - levels[0], color="black", linestyle=":", label="promised")
    errors.set(ylabel=metric.upper(), ylim=(0, None))
    coverage.set(ylabel="Share of readings inside the interval", ylim=(0, 1.02))
    for axes in (errors, coverage):
        axes.set_xlabel("Steps ahead")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def _of_forecasts(
    examples: Sequence[History], contenders: dict[str, Backtests], legend: dict[str, Any]
) -> Figure:
    """From the best forecast to the worst, so that none is picked to please."""
    model, horizon = contenders["model"], legend["horizon"]
    errors = np.ma.masked_invalid(np.abs(model.point - model.truth)).mean(axis=1)
    scale = model.scale[:, 0]
    ranked = np.ma.argsort((errors / np.where(scale > 0, scale, 1)).ravel())[: errors.count()]
    places = np.unique(np.linspace(0, len(ranked) - 1, _PANELS).round().astype(int))
    figure = Figure(figsize=(12, 1 + 2.6 * -(-len(places) // 2)), layout="constrained")
    for panel, place in enumerate(places, start=1):
        number, target = divmod(int(ranked[place]), errors.shape[1])
        shown = [number]
        if horizon <= _SHORT_HORIZON:  # Too little to see, so the next origins' follow it.
            near = range(max(0, number - _STEPS_IN_A_ROW // 4), number + _STEPS_IN_A_ROW // 4)
            shown = [
                n
                for n in near
                if n < len(examples) and examples[n].timeline is examples[number].timeline
            ]
        axes = figure.add_subplot(-(-len(places) // 2), min(2, len(places)), panel)
        _draw(axes, examples, contenders, shown, target, legend["levels"])
        name = " ".join(filter(None, [examples[number].series, legend["targets"][target]]))
        rank = f"error rank {place + 1:,} of {len(ranked):,}"
        axes.set_title(f"{name[:50]}: {rank}", fontsize=10, parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _draw(
    axes: Axes,
    examples: Sequence[History],
    contenders: dict[str, Backtests],
    shown: list[int],
    target: int,
    levels: Sequence[float],
) -> None:
    line, model = examples[shown[0]].timeline, contenders["model"]
    horizon = model.truth.shape[1]
    leads = np.arange(horizon) if len(shown) == 1 else np.array([horizon - 1])
    steps = (np.array([examples[n].origin for n in shown])[:, None] + leads).ravel()
    is_inside = steps < len(line.targets)
    context = max(2 * horizon, 12)
    read = np.arange(max(0, steps[0] - context), min(steps[-1] + 1, len(line.targets)))

    def x(steps: np.ndarray) -> np.ndarray:
        if line.time is None or line.offset is None:
            return steps + 1
        local = line.time[steps] + np.nan_to_num(line.offset[steps])
        return (1e3 * local).astype("datetime64[ms]") if _has_dates(examples[0]) else local

    def y(values: np.ndarray) -> np.ndarray:
        return values[shown][:, leads, target].reshape(len(steps), -1)[is_inside]

    ahead, marker = x(steps[is_inside]), "." if len(steps) < 30 else ""
    axes.plot(x(read), line.targets[read, target], color="black", linewidth=1, label="readings")
    simple = y(contenders["seasonal_naive"].point)
    axes.plot(ahead, simple, "--", color="C1", linewidth=1, marker=marker, label="seasonal naive")
    name = "forecast" if len(shown) == 1 else f"forecast, {horizon} ahead"
    axes.plot(ahead, y(model.point), color="C0", marker=marker, label=name)
    low, high = y(model.quantiles)[:, [0, -1]].T
    name = f"quantiles {levels[0]:g} to {levels[-1]:g}"
    axes.fill_between(ahead, low, high, color="C0", alpha=0.2, label=name)
    if _has_dates(examples[0]):
        locator = dates.AutoDateLocator(maxticks=8)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
