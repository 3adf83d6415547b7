"""What the stages ask of `forecast`: its batches, its calibration and its signatures."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from recurra.data.batching import Batches
from recurra.data.columns import SeriesColumns
from recurra.data.features import Feature, history
from recurra.data.splits import Splits
from recurra.data.timelines.history import History, Timeline
from recurra.errors import InputError
from recurra.pipeline.tasks.forecast import pictures, results
from recurra.pipeline.tasks.forecast.calibration import stretches
from recurra.pipeline.tasks.forecast.defaults import epoch_steps
from recurra.pipeline.tasks.forecast.examples import histories
from recurra.pipeline.tasks.forecast.forecaster import Forecaster, widths_of
from recurra.pipeline.tasks.forecast.framing import Framing
from recurra.pipeline.tasks.forecast.options import Job
from recurra.pipeline.tasks.forecast.signatures import Signatures
from recurra.pipeline.tasks.forecast.windows import Windows
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.serving.export import Endpoint
from recurra.serving.servable import Servable

_MOST_VALIDATION_ROWS = 4096
_SETTLED = ("horizon", "frequency", "covariates", "static")


def fit_feature(job: Job, splits: Splits, earlier: dict[str, Any] | None) -> Feature:
    assert isinstance(splits.columns, SeriesColumns)
    kinds = list(map(splits.columns.is_category, splits.columns.covariates()))
    if earlier and kinds != [isinstance(state, list) for state in earlier["covariates"]]:
        raise InputError("training.warm_start: that model has other covariates. Make them agree.")
    return history.fit(splits.train.sample, splits.columns, earlier)


class Task(BaseTask):
    no_step = None

    def __init__(
        self, job: Job, splits: Splits, feature: Any, earlier: dict[str, Any] | None
    ) -> None:
        data, model, train = job.data, job.model, histories(splits.train)
        assert data.horizon
        assert model.window
        assert model.segment
        self._job, self._splits, self._batch_size = job, splits, job.training.batch_size or 1
        self._timelines: list[Timeline] = splits.train.facts["timelines"]
        seen = ["train", "validation", *([] if data.test else ["test"])]
        self.refitted_on = seen[1:] if job.training.refit else []
        self._latest = self._until(["train", *self.refitted_on])
        ends = [h.timeline.time[h.origin - 1] for h in self._latest if h.timeline.time is not None]
        self.legend = {
            "targets": list(history.target_names(data, feature.size)),
            "horizon": data.horizon,
            "levels": model.quantiles,
            "frequency": data.frequency,
            "season": data.season,
            "window": model.window,
            "covariates": [data.past_names(), data.known or []],
            "static": data.static or [],
            "trained_until": float(max(ends)) if ends else None,
        }
        self.state = self.legend | {"calendar": data.calendar, "usual_scale": _usual_scale(train)}
        if earlier:
            if key := next((k for k in _SETTLED if earlier[k] != self.state[k]), None):
                raise InputError(
                    f"training.warm_start: that model has the {key} {earlier[key]}, and this job "
                    f"{self.state[key]}. Make them agree, or drop the warm start."
                )
            self.state |= {key: earlier[key] for key in ("season", "calendar")}
        fitted = (self.state[key] for key in ("season", "calendar", "usual_scale"))
        self._framing = Framing(feature, model.window, data.horizon, model.segment, *fitted)
        self._stretches = np.ones(len(widths_of(model.quantiles)))

    def own_batches(self) -> Batches:
        windows = Windows(histories(self._splits.train), self._framing)
        rows, size = windows.rows(), self._batch_size
        count = epoch_steps(len(rows), self._framing.horizon, size)
        return windows.drawn([rows], size, count, self._job.training.seed)

    def own_validation(self) -> Batches:
        backtests = histories(self._splits.validation)
        return self._validation.listed(backtests, self._batch_size, _MOST_VALIDATION_ROWS)

    def refit_batches(self, count: int) -> Batches:
        """Half of the rows are those that training has not seen."""
        windows, horizon = Windows(self._latest, self._framing), self._framing.horizon
        since = [len(each.timeline.spans.get("train", ())) - horizon + 1 for each in self._latest]
        pools = [windows.rows(), windows.rows(since)]
        return windows.drawn(pools, self._batch_size, count, self._job.training.seed + 1)

    def build_model(self) -> keras.Model:
        return Forecaster(self._framing, self._job)

    def calibrate(self, model: keras.Model) -> None:
        widths = widths_of(self._job.model.quantiles)
        self._stretches = stretches(model, self.own_validation().dataset, widths)

    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]:
        stated, pasts = self._job.data.negative, [h.past for h in histories(self._splits.train)]
        lowest = np.fmin.reduce(list(map(np.fmin.reduce, pasts)))
        may_be_negative = lowest < 0 if stated is None else np.full(len(lowest), stated)
        has_fractions = np.any([(past % 1 > 0).any(axis=0) for past in pasts], axis=0)
        kinds = may_be_negative, (lowest == 0) & ~has_fractions
        return Signatures(self._job, self._framing, model, self._stretches, *kinds).all()

    def illustrate(
        self,
        model: keras.Model,
        servable: Servable,
        predictions: Mapping[str, results.Predictions],
        folder: Path,
    ) -> dict[str, dict[int, float]]:
        curves: dict[str, dict[int, float]] = {}
        for split, answers in predictions.items():
            backtests = histories(getattr(self._splits, split))
            curves |= pictures.write(folder, split, backtests, answers, self.legend)
        return curves

    @cached_property
    def _validation(self) -> Windows:
        return Windows(self._until(["train", "validation"]), self._framing)

    def _until(self, splits: Sequence[str]) -> list[History]:
        """Each series that has steps in them, up to their end."""
        stops = [
            max(
                (span.stop for name, span in line.spans.items() if name in splits and span),
                default=0,
            )
            for line in self._timelines
        ]
        return [
            History.until(*each) for each in zip(self._timelines, stops, strict=True) if each[1]
        ]


def _usual_scale(train: Sequence[History]) -> dict[str, float]:
    """How much the series vary: as a share of their level, and at the least."""
    latest = [t[t == t][-100:] for each in train[:2000] for t in each.past.T]
    found = np.array([(t.std(), abs(t.mean())) for t in latest if len(t) and np.ptp(t)])
    if not len(found):
        return {"relative": 0.0, "least": 0.0}
    relative = found[:, 0] / np.maximum(found[:, 1], found[:, 0])
    return {"relative": float(np.median(relative)), "least": float(np.quantile(found[:, 0], 0.1))}
