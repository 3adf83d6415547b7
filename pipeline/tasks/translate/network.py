"""A translator writes a text, or else it speaks."""

from typing import Any

from recurra.data.features import Feature
from recurra.data.splits import Splits
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.tasks.translate import writing
from recurra.pipeline.tasks.translate.options import Job
from recurra.pipeline.tasks.translate.speech import network as speaking
from recurra.pipeline.training.encoding import fit_feature

__all__ = ["Task", "fit_feature"]


def Task(job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None) -> BaseTask:
    form = speaking.Task if splits.columns.target_form == "sound" else writing.Task
    return form(job, splits, feature, earlier)
