"""What `classify` asks of its examples."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from recurra.data.examples import Example
from recurra.data.splits import Splits, hold_out, read_splits
from recurra.errors import InputError, excerpt
from recurra.pipeline.tasks.classify.options import Job

_MAX_SHOWN = 3


def classes_of(examples: Sequence[Example]) -> list[str]:
    return sorted({str(example.target) for example in examples})


def known_classes(splits: Splits, earlier: dict[str, Any] | None) -> list[str]:
    """An earlier model's classes keep their places, and new ones follow them."""
    return list(
        dict.fromkeys([*(earlier["classes"] if earlier else []), *classes_of(splits.train)])
    )


def read(job: Job) -> Splits:
    return prepare(job, read_splits(job.data.files(), job.data.columns()))


def prepare(job: Job, splits: Splits) -> Splits:
    splits = _with_one_spelling_a_number(splits)
    _check_classes(splits, "every training record")
    if not splits.validation:
        train, validation = hold_out(splits.train, job.data.validation_fraction, job.training.seed)
        splits = replace(splits, train=train, validation=validation)
        _check_classes(splits, "every record before the latest ones, which are held out,")
    known = set(classes_of(splits.train))
    for name, examples in splits.by_name().items():
        if known.isdisjoint(classes_of(examples)):
            raise InputError(
                f"No {name} record has a label that training has: {examples[0].place} has "
                f"{excerpt(examples[0].target)}, and training has labels like "
                f"{excerpt(min(known))}. Use the same labels throughout."
            )
    return splits


def findings(splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    known = set(known_classes(splits, earlier))
    unknown = [
        f"{len(unseen):,} {name} records have a label that training lacks, and count as wrong. "
        f"The first is {excerpt(unseen[0].target)} at {unseen[0].place}."
        for name, examples in splits.by_name().items()
        if (unseen := [example for example in examples if example.target not in known])
    ]
    return _spelt_alike(known) + _unpractised(known - set(classes_of(splits.train))) + unknown


def _unpractised(classes: set[str]) -> list[str]:
    if not classes:
        return []
    return [
        f"The training data lacks {len(classes):,} of the earlier model's classes, such as "
        f"{excerpt(min(classes))}, so training will unlearn them. Add some of their records."
    ]


def _with_one_spelling_a_number(splits: Splits) -> Splits:
    """pandas writes 1 as 1.0 in a column that has had gaps. Training's shortest spelling wins."""
    spellings = {_without_zero_decimals(label): label for label in classes_of(splits.train)[::-1]}
    plain = cache(_without_zero_decimals)

    def respelt(example: Example) -> Example:
        label = spellings.get(plain(str(example.target)), example.target)
        return example if label == example.target else replace(example, target=label)

    changes: dict[str, Any] = {k: list(map(respelt, v)) for k, v in splits.by_name().items()}
    return replace(splits, **changes)


def _without_zero_decimals(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def _spelt_alike(classes: set[str]) -> list[str]:
    """Not merged, as `a` and `A` can be two classes."""
    spellings = defaultdict(list)
    for label in sorted(classes):
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    alike = [labels for labels in spellings.values() if len(labels) > 1]
    return [
        f"The labels {' and '.join(map(excerpt, labels))} are separate classes. If they mean the "
        "same, spell them alike."
        for labels in alike[:_MAX_SHOWN]
    ]


def _check_classes(splits: Splits, records: str) -> None:
    classes = classes_of(splits.train)
    if len(classes) == 1:
        raise InputError(
            f"There is a single class: {records} has {excerpt(classes[0])} in column "
            f"{splits.columns.target!r}. Add records of at least one other class, or check "
            "data.target."
        )
