"""The keys whose defaults depend on the amount and length of the data."""

from collections.abc import Sequence

from recurra.data.splits import Splits
from recurra.pipeline.tasks.regress.options import Job
from recurra.pipeline.training.defaults import stride_for, training_defaults, updates_for

_MIN_UPDATES = 1000


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    # A loss here is in variances of the target, and far below the noise of a classifier's.
    training = training_defaults(job.training, splits, updates_for(splits, _MIN_UPDATES)) | {
        "tolerance": 0.0
    }
    return job.with_defaults(
        # Dropout shifts the size of outputs, which a label forgives and a number does not.
        model={"dropout": 0.1, "stride": stride_for(job.model, splits, lengths)},
        training=training,
        promotion={"metric": "rmse" if job.training.loss == "squared" else "mae"},
    )
