"""The keys whose defaults depend on the data."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from recurra.data.columns import Tokens
from recurra.data.splits import Splits
from recurra.pipeline.tasks.translate.options import Job
from recurra.pipeline.training.defaults import training_defaults

_MIN_UPDATES = 8000
_MOST_EPOCHS = 150
_STEPS_A_CHARACTER = 2  # Of the target, that are left of a source of numbers after its stride.
_ROWS_LOOKED_AT = 5000


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    targets = [example.target[0] for example in splits.train.at_most(_ROWS_LOOKED_AT)]
    stride = None
    if splits.columns.kind != "text" and job.model.filters:
        wanted = max(24, _STEPS_A_CHARACTER * statistics.median(map(len, targets)))
        stride = max(1, math.floor(statistics.median(lengths) / wanted))
    updates = min(_MIN_UPDATES, _MOST_EPOCHS * math.ceil(len(splits.train) / 32))
    return job.with_defaults(
        data={"target_tokens": _natural_tokens(targets)},
        model={"dropout": 0.3, "stride": stride},
        training=training_defaults(job.training, splits, updates) | {"tolerance": 0.0},
        promotion={"metric": "chrf"},
    )


def _natural_tokens(texts: Sequence[str]) -> Tokens:
    """Characters for names and codes, and spaces for a closed set of symbols such as phones."""
    words = Counter(word for text in texts for word in text.split())
    if words.total() < 2.5 * len(texts):
        return "char"
    seen_once = sum(count == 1 for count in words.values())
    return "space" if seen_once < 0.005 * words.total() else "subword"
