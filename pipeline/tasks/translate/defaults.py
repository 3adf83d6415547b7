"""The keys whose defaults depend on the data."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from recurra.data.columns import Tokens
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.tasks.translate.options import Job
from recurra.pipeline.training.defaults import ROWS_MEASURED, stride_for, suited, training_defaults

_MIN_UPDATES = 8000
_MOST_EPOCHS = 150
_FEWEST_SPOKEN_UPDATES = 300
_STEPS_A_CHARACTER = 2  # Of the target, that are left of a source of numbers after its stride.


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    speaks = splits.columns.target_form == "sound"
    if job.promotion.metric and speaks != (job.promotion.metric == "spectral_distance"):
        raise InputError(
            f"promotion.metric: these targets have no {job.promotion.metric}. Drop it."
        )
    updates = min(_MIN_UPDATES, _MOST_EPOCHS * math.ceil(len(splits.train) / 32))
    stride = stride_for(job.model, splits, lengths)
    if speaks:
        updates = max(_FEWEST_SPOKEN_UPDATES, updates // 3)  # It learns an average, and soon.
        job = job.with_defaults(model={"dropout": 0.1}, promotion={"metric": "spectral_distance"})
    else:
        targets = [example.target[0] for example in splits.train.at_most(ROWS_MEASURED)]
        job = job.with_defaults(data={"target_tokens": _natural_tokens(targets)})
        wanted = max(24, _STEPS_A_CHARACTER * statistics.median(map(len, targets)))
        stride = stride and suited(max(1, math.floor(statistics.median(lengths) / wanted)), splits)
    return job.with_defaults(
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
