"""The training keys whose defaults depend on how many rows there are, and how long."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from recurra.data.splits import Splits
from recurra.pipeline.job import EncoderOptions, TrainingOptions

_MIN_EPOCHS = 15
_STEPS_AFTER_STRIDE = 48
_ROWS_THAT_RANK_EPOCHS = 100


def stride_for(options: EncoderOptions, splits: Splits, lengths: Sequence[int]) -> int | None:
    if splits.columns.kind == "text" or not options.filters:
        return None
    return max(1, math.ceil(statistics.median(lengths) / _STEPS_AFTER_STRIDE))


def training_defaults(
    given: TrainingOptions, splits: Splits, min_updates: int, rows: int | None = None
) -> dict[str, Any]:
    """`rows` is how many an epoch has, if that is not one for each example."""
    rows = rows or (splits.stream.epoch_size if splits.stream else len(splits.train))
    held_out = len(splits.validation)
    batch_size = given.batch_size or (32 if rows < 20_000 else 64 if rows < 100_000 else 128)
    epochs = given.epochs or max(_MIN_EPOCHS, math.ceil(min_updates / math.ceil(rows / batch_size)))
    # The lowest loss on a few rows is mostly luck, of about this size, and often comes too early.
    is_noisy = held_out < _ROWS_THAT_RANK_EPOCHS and given.patience is None and not splits.stream
    return {
        "batch_size": batch_size,
        "epochs": epochs,
        # Rows that never repeat cannot be overfitted, and a long plateau may yet end.
        "patience": None if splits.stream else max(5, epochs // 2),
        "tolerance": round(held_out**-0.5, 3) if is_noisy else 0.0,
    }
