"""A model goes on with a text, or else with music."""

from typing import Any

from recurra.data.features import Feature, input_names
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.tasks.generate import prompt, writing
from recurra.pipeline.tasks.generate.music import network as playing
from recurra.pipeline.tasks.generate.options import Job
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.serving.names import PLAYING, SAMPLING


def fit_feature(job: Job, splits: Splits, earlier: dict[str, Any] | None) -> Feature:
    static = input_names(splits.columns.static or [], "")
    if taken := [name for name in static if name in SAMPLING | PLAYING]:
        raise InputError(f"data.static: {taken[0]} is also an option of sampling. Rename it.")
    return playing.Opening() if splits.columns.kind == "roll" else prompt.fit(splits, earlier)


def Task(job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None) -> BaseTask:
    form = playing.Task if splits.columns.kind == "roll" else writing.Task
    return form(job, splits, feature, earlier)
