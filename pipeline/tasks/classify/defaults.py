"""The keys whose defaults depend on the amount and length of the data."""

import math
import statistics
from collections.abc import Sequence

from recurra.data.splits import Splits
from recurra.pipeline.tasks.classify.options import Job

_MIN_EPOCHS = 15
_MIN_UPDATES = 600
_STEPS_AFTER_STRIDE = 48
_ROWS_THAT_RANK_EPOCHS = 100


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    rows, held_out = len(splits.train), len(splits.validation)
    is_text = splits.columns.kind == "text"
    batch_size = job.training.batch_size or (32 if rows < 20_000 else 64 if rows < 100_000 else 128)
    epochs = job.training.epochs or max(
        _MIN_EPOCHS, math.ceil(_MIN_UPDATES / math.ceil(rows / batch_size))
    )
    # The lowest loss on a few rows is mostly luck, of about this size, and often comes too early.
    is_noisy = held_out < _ROWS_THAT_RANK_EPOCHS and job.training.patience is None
    stride = max(1, math.ceil(statistics.median(lengths) / _STEPS_AFTER_STRIDE))
    return job.with_defaults(
        model={"dropout": 0.3, "stride": None if is_text or not job.model.filters else stride},
        training={
            "batch_size": batch_size,
            "epochs": epochs,
            "patience": max(5, epochs // 2),
            "tolerance": round(held_out**-0.5, 3) if is_noisy else 0.0,
        },
    )
