"""Examples for `transduce`: from files or a generator, and checked."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from recurra.data.cache import Cache
from recurra.data.examples import Example
from recurra.data.problem import BaseProblem
from recurra.data.splits import Splits, Stream, held_rows, read_splits
from recurra.data.store import Examples
from recurra.errors import InputError
from recurra.pipeline.tasks.transduce.options import Job

_KEYS = "data.target, data.mask and data.length"
_EPOCH_SIZE = 8000
_GENERATED_ROWS = 1000
_GENERATED_STEPS = 250_000  # Long sequences get fewer rows.
_ROWS_OF_EACH_SIZE = 200
_FEWEST_ROWS = 8
# Added to the job's seed, so that no two draws share their examples.
_TRAIN, _VALIDATION, _TEST, _RESIZED = range(4)


def read(job: Job, cache: Cache | None = None) -> Splits:
    splits = _generated(job) if job.data.synthetic else _from_files(job, cache)
    is_bits = are_bits(job, splits)
    for name, examples in splits.by_name().items():
        _check(examples, name, is_bits)
    return splits


def to_score(examples: Examples, legend: dict[str, Any]) -> Examples:
    _check(examples, "given", legend["output_kind"] == "bits")
    return examples


def findings(job: Job, splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    is_unused = ~splits.train.measured(_counting_channels).any(axis=0)
    return [
        f"{splits.train[0].place.file}: channel {channel + 1} of the target never counts in "
        f"training, so it is not learnt. Check {_KEYS}."
        for channel in np.flatnonzero(is_unused)
    ] + [
        f"{idle[0].place}: no step counts, as in {len(idle):,} {name} records in all. Check "
        f"{_KEYS}, or remove them."
        for name, examples in splits.by_name().items()
        if (idle := examples.where(~_counting(examples)))
    ]


def counts(example: Example) -> bool:
    return not np.isnan(example.target).all()


def are_bits(job: Job, splits: Splits) -> bool:
    if job.data.outputs:
        return job.data.outputs == "bits"
    return bool(splits.train.measured(_holds_bits).all())


def resized(job: Job, name: str) -> dict[int, list[Example]]:
    """New examples at each of some sizes of the generator's range `name`."""
    return {
        size: _draw(problem, _ROWS_OF_EACH_SIZE, job.training.seed, _RESIZED, size)
        for size, problem in job.data.problem().resized(name).items()
    }


def _generated(job: Job) -> Splits:
    problem, seed = job.data.problem(), job.training.seed
    train, validation, test = (
        Examples.of(_draw(problem, _GENERATED_ROWS, seed, split))
        for split in (_TRAIN, _VALIDATION, _TEST)
    )
    epoch_size = job.data.epoch_size or _EPOCH_SIZE
    stream = Stream(lambda: problem.examples(seed, _TRAIN), epoch_size, problem.most_steps)
    return Splits(job.data.columns(), train, validation, test, stream)


def _draw(problem: BaseProblem, most_rows: int, *seed: int) -> list[Example]:
    steps = _GENERATED_STEPS * most_rows // _GENERATED_ROWS
    rows = min(most_rows, max(_FEWEST_ROWS, steps // problem.most_steps))
    return list(islice(problem.examples(*seed), rows))


def _from_files(job: Job, cache: Cache | None) -> Splits:
    splits = read_splits(job.data.files(), job.data.columns(), cache)
    if splits.train.sizes.max() <= splits.train[0].input.shape[1]:
        raise InputError(
            "No training sequence has more than one step. If each row is a step, set data.series "
            "to the column that says which sequence it belongs to. An array's first axis is the "
            "sequences, so cut a single recording into several."
        )
    if splits.validation:
        return splits
    is_useful = _counting(splits.train)
    useful = splits.train.where(is_useful)
    if len(useful) < 2:
        raise InputError(
            f"{len(useful)} training records have a step that counts, which is too few to hold "
            f"some out for validation. Check {_KEYS}, cut a long sequence into several, or give "
            "data.validation."
        )
    is_held = np.zeros_like(is_useful)
    is_held[is_useful] = held_rows(useful, job.data.validation_fraction, job.training.seed)
    train, validation = splits.train.where(~is_held), splits.train.where(is_held)
    return replace(splits, train=train, validation=validation, is_held_out=True)


def _check(examples: Examples, split: str, is_bits: bool) -> None:
    if not _counting(examples).any():
        raise InputError(f"No step of the {split} data counts. Check {_KEYS}.")
    if is_bits and (wrong := examples.where(~examples.measured(_holds_bits))):
        raise InputError(
            f"{wrong[0].place}: a target is neither 0 nor 1, but the outputs are bits. Correct or "
            "mask it, or set data.outputs: numbers."
        )


def _counting(examples: Examples) -> np.ndarray:
    return examples.measured(_counting_channels).any(axis=1)


def _counting_channels(example: Example) -> np.ndarray:
    return ~np.isnan(example.target).all(axis=0)


def _holds_bits(example: Example) -> bool:
    target = example.target
    return bool(((target == 0) | (target == 1) | np.isnan(target)).all())
