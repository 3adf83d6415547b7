"""What `regress` asks of its examples."""

from typing import Any

import numpy as np

from recurra.data.cache import Cache
from recurra.data.examples import Example
from recurra.data.splits import Splits, read_splits, with_held_out
from recurra.data.store import Examples
from recurra.errors import InputError
from recurra.pipeline.tasks.regress.options import Job


def read(job: Job, cache: Cache | None = None) -> Splits:
    splits = read_splits(job.data.files(), job.data.columns(), cache)
    return with_held_out(splits, job.data.validation_fraction, job.training.seed)


def to_score(examples: Examples, legend: dict[str, Any]) -> Examples:
    if len(examples[0].target) != len(legend["targets"]):
        raise InputError(f"The model gives {len(legend['targets'])} numbers. Check data.target.")
    return examples


def findings(job: Job, splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    spreads = np.ptp(splits.train.measured(_amounts), axis=0)
    return [
        f"{splits.train[0].place.file}: {name!r} is the same in every training record, and so "
        "will be every answer. Check data.target."
        for name, spread in zip(splits.columns.target_names(), spreads, strict=True)
        if not spread
    ]


def _amounts(example: Example) -> tuple[float, ...]:
    return example.target
