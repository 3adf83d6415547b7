"""Examples for `generate`: separate texts or pieces of music, or a running text's passages."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recurra.data.cache import Cache
from recurra.data.columns import SPLITS
from recurra.data.reading import read_examples
from recurra.data.sources import column_names
from recurra.data.splits import Splits, read_splits, with_held_out
from recurra.data.store import Examples
from recurra.data.survey import SPLIT_WORDS
from recurra.errors import DataWarning, InputError
from recurra.pipeline.tasks.generate.options import Job

_MOST_HELD_OUT_CHARACTERS = 500_000


def is_running(splits: Splits) -> bool:
    return splits.columns.format == "passages"


def read(job: Job, cache: Cache | None = None) -> Splits:
    splits = read_splits(job.data.files(), job.data.columns(), cache)
    if splits.columns.kind == "roll" and len(job.data.files()) == len(job.data.train) == 1:
        _add_own_splits(splits, job.data.train[0])
    if splits.validation:
        return splits
    if len(train := splits.train) < 2:
        raise InputError(
            f"{train[0].place.file} has too little to hold some out for validation. Add more."
        )
    if not is_running(splits):
        return with_held_out(splits, job.data.validation_fraction, job.training.seed)
    ends = np.cumsum(train.sizes, dtype=np.int64)
    held = min(job.data.validation_fraction * ends[-1], _MOST_HELD_OUT_CHARACTERS)
    cut = 1 + int(np.abs(ends[:-1] - (ends[-1] - held)).argmin())
    early, late = train.where(slice(cut)), train.where(slice(cut, None))
    return replace(splits, train=early, validation=late, is_held_out=True)


def _add_own_splits(splits: Splits, file: Path) -> None:
    """The usual sets of piano rolls have `validdata` and `testdata` beside `traindata`."""
    (name,) = splits.columns.input or []
    header = column_names(file, splits.columns) if "train" in name.lower() else []
    for split in SPLITS[1:]:
        twins = {re.sub("train(ing)?", word, name.lower()) for word in SPLIT_WORDS[split]}
        if found := [column for column in header if column.lower() in twins]:
            columns = splits.columns.outside_training().model_copy(update={"input": found[:1]})
            setattr(splits, split, read_examples([file], columns)[0])


def to_score(examples: Examples, legend: dict[str, Any]) -> Examples:
    (name,) = examples.facts["columns"]["input"]
    if examples[0].channels and "train" in name.lower():
        advice = f"These are the pieces of {name!r}. For another split, set data.input."
        warnings.warn(advice, DataWarning, stacklevel=3)
    return examples


def findings(job: Job, splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    return []
