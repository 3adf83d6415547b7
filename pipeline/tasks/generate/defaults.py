"""The keys whose defaults depend on the data."""

import statistics
from collections.abc import Sequence

from recurra.data.splits import Splits
from recurra.pipeline.tasks.generate.examples import is_running
from recurra.pipeline.tasks.generate.options import Job
from recurra.pipeline.training.defaults import training_defaults

_MIN_UPDATES = 1000
_WINDOW = 64
_ROWS = 32
_LONGEST_UNTRUNCATED = 512


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    rows, are_characters = len(splits.train), job.data.tokens == "char"
    if is_running(splits):
        job = job.with_defaults(training={"truncate_every": _WINDOW, "batch_size": _ROWS})
        rows = round(rows * statistics.mean(lengths) / (job.training.truncate_every or 1)) + 1
    elif max(lengths) > _LONGEST_UNTRUNCATED:
        job = job.with_defaults(training={"truncate_every": _LONGEST_UNTRUNCATED})
    # Subwords differ from one version to the next, and so does what one of them costs.
    metric = "bits_per_character" if job.data.tokens == "subword" else "cross_entropy"
    return job.with_defaults(
        model={
            "dropout": 0.1 if are_characters else 0.4,
            "embedding": 64 if are_characters else 192,
        },
        training=training_defaults(job.training, splits, _MIN_UPDATES, rows) | {"tolerance": 0.0},
        promotion={"metric": metric},
    )
