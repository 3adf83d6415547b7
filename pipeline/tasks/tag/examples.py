"""What `tag` asks of its examples."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from recurra.data.cache import Cache
from recurra.data.examples import Example
from recurra.data.splits import Splits, read_splits, with_held_out
from recurra.data.store import Examples
from recurra.data.tags import tokens_of
from recurra.errors import InputError, excerpt
from recurra.pipeline.tasks.labels import known_classes, unseen_labels
from recurra.pipeline.tasks.tag.options import Job, SchemeName
from recurra.pipeline.tasks.tag.scheme import OUTSIDE, illegal_steps, is_of_a_scheme, scheme_of

_MOST_TAGS = 5000
_FEWEST_RECORDINGS = 10  # With fewer, holding out whole ones would cost too much.
_ROWS_LOOKED_AT = 5000


def read(job: Job, cache: Cache | None = None) -> Splits:
    splits = read_splits(job.data.files(), job.data.columns(), cache)
    train, fraction = splits.train, job.data.validation_fraction
    is_few = splits.columns.kind == "numbers" and len(train) < _FEWEST_RECORDINGS
    if is_few and not splits.validation and not job.data.group:
        parts = [_cut(example, 1 - fraction, job.training.window) for example in train]
        early = Examples.of((each[0] for each in parts), train.facts)
        late = Examples.of(part for each in parts for part in each[1:])
        splits = replace(splits, train=early, validation=late, is_held_out=True)
    splits = with_held_out(splits, fraction, job.training.seed)

    tags = splits.train.label_counts()
    if not 2 <= len(tags) <= _MOST_TAGS:
        raise InputError(
            f"Training has {len(tags):,} different tags in {splits.columns.target!r}, and from 2 "
            f"to {_MOST_TAGS:,} are needed. Check data.target."
        )
    for name, examples in splits.by_name().items():
        if tags.keys().isdisjoint(examples.label_counts()):
            raise InputError(
                f"{examples[0].place}: no step of the {name} data has a tag that training has, "
                f"such as {excerpt(min(tags))}. Use the same tags throughout."
                + " Or give data.validation."
                * (name == "validation" and splits.is_held_out)
            )
    return splits


def to_score(examples: Examples, legend: dict[str, Any]) -> Examples:
    if not examples.label_counts():
        raise InputError(f"{examples[0].place.file}: no step has a tag. Check data.target.")
    return examples


def scheme_for(job: Job, splits: Splits) -> SchemeName:
    if splits.columns.kind != "text":
        if job.data.scheme not in (None, "none"):
            raise InputError(
                "data.scheme is for tokens. In a recording, a run of one tag is an event."
            )
        return "none"
    sample = splits.train.at_most(_ROWS_LOOKED_AT)
    return job.data.scheme or scheme_of([example.target for example in sample])


def findings(job: Job, splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    found = unseen_labels(splits, known_classes(splits, earlier))
    if (scheme := scheme_for(job, splits)) == "none":
        return found
    if stray := [tag for tag in splits.train.label_counts() if not is_of_a_scheme(tag)]:
        found.append(
            f"{splits.train.with_labels(stray[:1])[0].place}: {excerpt(stray[0])} is no "
            f"{scheme.upper()} tag, so it marks no span. Correct it, or set data.scheme: none."
        )
    for name, examples in splits.by_name().items():
        if wrong := [example for example in examples if illegal_steps(example.target, scheme)]:
            found.append(
                f"{_first_fault(wrong[0], scheme)} in {scheme.upper()}. {len(wrong):,} {name} "
                "records have such a fault, where training takes both tags as unknown. Correct "
                "them, or check data.scheme."
            )
    return found


def _first_fault(example: Example, scheme: SchemeName) -> str:
    step, tags = illegal_steps(example.target, scheme)[0], example.target
    if step == len(tags):
        return f"{example.place}: the last tag cannot be {excerpt(tags[-1])}"
    return (
        f"{example.place}: {excerpt(tags[step])}, at token {step + 1} "
        f"({excerpt(tokens_of(example)[step])}), cannot follow "
        f"{excerpt(tags[step - 1] if step else OUTSIDE)}"
    )


def _cut(recording: Example, share: float, window: int) -> list[Example]:
    """After that share of its labelled steps. The rest is in parts, as versions compare by rows."""
    size, labelled = len(recording.target), [n for n, tag in enumerate(recording.target) if tag]
    cut = labelled[int(share * len(labelled))] if labelled else size
    count = min(_FEWEST_RECORDINGS, max(1, (size - cut) // window))
    ends = [cut + (size - cut) * part // count for part in range(count + 1)]
    return [
        replace(recording, input=recording.input[start:end], target=recording.target[start:end])
        for start, end in pairwise([0, *ends])
    ]
