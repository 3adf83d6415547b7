"""The keys whose defaults depend on the amount and length of the data."""

from collections.abc import Sequence

from recurra.data.splits import Splits
from recurra.pipeline.tasks.classify.options import Job
from recurra.pipeline.training.defaults import stride_for, training_defaults, updates_for

_MIN_UPDATES = 600


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    return job.with_defaults(
        model={"dropout": 0.3, "stride": stride_for(job.model, splits, lengths)},
        training=training_defaults(job.training, splits, updates_for(splits, _MIN_UPDATES)),
        promotion={"metric": "macro_f1" if job.training.class_weights else "accuracy"},
    )
