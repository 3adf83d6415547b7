"""What the tasks whose target is a text share."""

import unicodedata
from typing import Any

from recurra.data.cache import Cache
from recurra.data.examples import Example
from recurra.data.splits import Splits, read_splits, with_held_out
from recurra.data.store import Examples
from recurra.errors import InputError
from recurra.pipeline.job import Job


def plain(text: str) -> str:
    """Without the differences that no reader would see."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def read(job: Job, cache: Cache | None = None) -> Splits:
    splits = read_splits(job.data.files(), job.data.columns(), cache)
    for examples in splits.by_name().values():
        to_score(examples, {})
    return with_held_out(splits, job.data.validation_fraction, job.training.seed)


def to_score(examples: Examples, legend: dict[str, Any]) -> Examples:
    if examples.measured(_lacks_target).all():
        raise InputError(f"Every target is empty, from {examples[0].place} on. Check data.target.")
    return examples


def findings(job: Job, splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    return [
        f"{empty[0].place}: the target is empty, as in {len(empty):,} {name} records in all, so "
        "the right answer to them is nothing. Fill them in, or remove them."
        for name, examples in splits.by_name().items()
        if (empty := examples.where(examples.measured(_lacks_target)))
    ]


def _lacks_target(example: Example) -> bool:
    return example.target == [""]
