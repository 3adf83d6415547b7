"""What `classify` asks of its examples."""

import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from typing import Any

from recurra.data.cache import Cache
from recurra.data.splits import Splits, read_splits, with_held_out
from recurra.data.store import Examples
from recurra.errors import InputError, excerpt
from recurra.pipeline.tasks.classify.options import Job
from recurra.pipeline.tasks.labels import known_classes, unseen_labels

_MAX_SHOWN = 3


def classes_of(examples: Examples) -> list[str]:
    return sorted(examples.label_counts())


def read(job: Job, cache: Cache | None = None) -> Splits:
    return prepare(job, read_splits(job.data.files(), job.data.columns(), cache))


def to_score(examples: Examples, legend: dict[str, Any]) -> Examples:
    examples = _spelt_as(legend["classes"], examples)
    if examples[0].label and set(legend["classes"]).isdisjoint(classes_of(examples)):
        raise InputError(
            f"No record has a label that the model knows: {examples[0].place} has "
            f"{excerpt(examples[0].label)}, and the model has labels like "
            f"{excerpt(legend['classes'][0])}. Check data.target, or the folders' names."
        )
    return examples


def prepare(job: Job, splits: Splits) -> Splits:
    classes = classes_of(splits.train)
    respelt: Any = {name: _spelt_as(classes, each) for name, each in splits.by_name().items()}
    splits = replace(splits, **respelt)
    _check_classes(splits, "every training record")
    if not splits.validation:
        splits = with_held_out(splits, job.data.validation_fraction, job.training.seed)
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


def findings(job: Job, splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    known = set(known_classes(splits, earlier))
    return (
        _spelt_alike(known, splits.train)
        + _unpractised(known - set(classes_of(splits.train)))
        + unseen_labels(splits, known)
    )


def _unpractised(classes: set[str]) -> list[str]:
    if not classes:
        return []
    return [
        f"The training data lacks {len(classes):,} of the earlier model's classes, such as "
        f"{excerpt(min(classes))}, so training will unlearn them. Add some of their records."
    ]


def _spelt_as(classes: list[str], examples: Examples) -> Examples:
    """pandas writes 1 as 1.0 in a column that has had gaps. Training's shortest spelling wins."""
    spellings = {_without_zero_decimals(label): label for label in sorted(classes, reverse=True)}
    labels = classes_of(examples)
    return examples.relabelled({x: spellings.get(_without_zero_decimals(x), x) for x in labels})


def _without_zero_decimals(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def _spelt_alike(classes: set[str], train: Examples) -> list[str]:
    """Not merged, as `a` and `A` can be two classes."""
    spellings, counts = defaultdict(list), train.label_counts()
    for label in sorted(classes):
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    alike = [labels for labels in spellings.values() if len(labels) > 1]
    return [
        f"{found[0].place}: the labels {' and '.join(map(excerpt, labels))} are separate classes. "
        "If they mean the same, spell them alike."
        for labels in alike[:_MAX_SHOWN]
        if (found := train.with_labels([min(labels, key=lambda x: counts.get(x, math.inf))]))
    ]


def _check_classes(splits: Splits, records: str) -> None:
    classes = classes_of(splits.train)
    if not classes:
        raise InputError(f"There are no labels: {records} has none. Check data.target.")
    if len(classes) == 1 and splits.columns.target_form == "label":
        raise InputError(
            f"There is a single class: {records} has {excerpt(classes[0])} in column "
            f"{splits.columns.target!r}. Add records of at least one other class, or check "
            "data.target."
        )
