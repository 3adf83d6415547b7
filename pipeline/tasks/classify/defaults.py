"""The keys whose defaults depend on the amount and length of the data."""

import math
import statistics
from collections.abc import Sequence

from recurra.data.splits import Splits
from recurra.pipeline.tasks.classify.options import Job
from recurra.pipeline.training.defaults import training_defaults

_MIN_UPDATES = 600
_STEPS_AFTER_STRIDE = 48


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    is_text = splits.columns.kind == "text"
    stride = max(1, math.ceil(statistics.median(lengths) / _STEPS_AFTER_STRIDE))
    return job.with_defaults(
        model={"dropout": 0.3, "stride": None if is_text or not job.model.filters else stride},
        training=training_defaults(job.training, splits, _MIN_UPDATES),
        promotion={"metric": "macro_f1" if job.training.class_weights else "accuracy"},
    )
