"""Examples for `generate`: separate texts, or the passages of a running one."""

from dataclasses import replace
from typing import Any

import numpy as np

from recurra.data.cache import Cache
from recurra.data.splits import Splits, read_splits, with_held_out
from recurra.data.store import Examples
from recurra.errors import InputError
from recurra.pipeline.tasks.generate.options import Job

_MOST_HELD_OUT_CHARACTERS = 500_000


def is_running(splits: Splits) -> bool:
    return splits.columns.format == "passages"


def read(job: Job, cache: Cache | None = None) -> Splits:
    splits = read_splits(job.data.files(), job.data.columns(), cache)
    if splits.validation:
        return splits
    if len(train := splits.train) < 2:
        raise InputError(
            f"{train[0].place.file} has too little text to hold some out for validation. Add more."
        )
    if not is_running(splits):
        return with_held_out(splits, job.data.validation_fraction, job.training.seed)
    ends = np.cumsum(train.sizes, dtype=np.int64)
    held = min(job.data.validation_fraction * ends[-1], _MOST_HELD_OUT_CHARACTERS)
    cut = 1 + int(np.abs(ends[:-1] - (ends[-1] - held)).argmin())
    early, late = train.where(slice(cut)), train.where(slice(cut, None))
    return replace(splits, train=early, validation=late, is_held_out=True)


def to_score(examples: Examples, legend: dict[str, Any]) -> Examples:
    return examples


def findings(job: Job, splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    return []
