"""The training keys whose defaults depend on how many rows there are, and how long."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from recurra.data.splits import Splits
from recurra.pipeline.job import EncoderOptions, TrainingOptions

ROWS_MEASURED = 5000  # Those that a task's defaults get the lengths of.

_MIN_EPOCHS = 15
_FRAMES_AFTER_STRIDE = 24
_STEPS_AFTER_STRIDE = 48
_ROWS_THAT_RANK_EPOCHS = 100
_UPDATES_WITH_VARIATIONS = 2000


def stride_for(options: EncoderOptions, splits: Splits, lengths: Sequence[int]) -> int | None:
    if splits.columns.kind == "text" or not options.filters:
        return None
    steps = _FRAMES_AFTER_STRIDE if splits.columns.kind == "video" else _STEPS_AFTER_STRIDE
    return suited(max(1, math.ceil(statistics.median(lengths) / steps)), splits)


def suited(stride: int, splits: Splits) -> int:
    """Neighbouring columns are much alike, and only an even stride saves on their convolutions."""
    return stride + stride % 2 if splits.columns.kind in ("sound", "image") else stride


def updates_for(splits: Splits, usual: int) -> int:
    """A network that sees each row in many variations goes on learning for longer."""
    return (
        max(usual, _UPDATES_WITH_VARIATIONS) if splits.columns.kind in ("sound", "image") else usual
    )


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
