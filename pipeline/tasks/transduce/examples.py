"""Examples for `transduce`: from files or a generator, and checked."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from recurra.data.examples import Example
from recurra.data.problem import BaseProblem
from recurra.data.splits import Splits, Stream, hold_out, read_splits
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


def read(job: Job) -> Splits:
    splits = _generated(job) if job.data.synthetic else _from_files(job)
    channels = next((e.target.shape[1] for e in splits.train if counts(e)), 1)
    is_bits = are_bits(job, splits)
    checked = {
        name: _checked(examples, name, channels, is_bits)
        for name, examples in splits.by_name().items()
    }
    return replace(splits, **checked)  # type: ignore[arg-type]


def findings(splits: Splits, earlier: dict[str, Any] | None = None) -> list[str]:
    is_unused = np.isnan(np.concatenate([example.target for example in splits.train])).all(axis=0)
    return [
        f"Channel {channel + 1} of the target never counts in training, so it is not learnt."
        for channel in np.flatnonzero(is_unused)
    ] + [
        f"{len(idle):,} {name} records have no step that counts. The first is {idle[0].place}."
        for name, examples in splits.by_name().items()
        if (idle := [example for example in examples if not counts(example)])
    ]


def counts(example: Example) -> bool:
    return not np.isnan(example.target).all()


def are_bits(job: Job, splits: Splits) -> bool:
    if job.data.outputs:
        return job.data.outputs == "bits"
    return all(_holds_bits(example.target) for example in splits.train)


def resized(job: Job, name: str) -> dict[int, list[Example]]:
    """New examples at each of some sizes of the generator's range `name`."""
    return {
        size: _draw(problem, _ROWS_OF_EACH_SIZE, job.training.seed, _RESIZED, size)
        for size, problem in job.data.problem().resized(name).items()
    }


def _generated(job: Job) -> Splits:
    problem, seed = job.data.problem(), job.training.seed
    train, validation, test = (
        _draw(problem, _GENERATED_ROWS, seed, split) for split in (_TRAIN, _VALIDATION, _TEST)
    )
    epoch_size = job.data.epoch_size or _EPOCH_SIZE
    stream = Stream(lambda: problem.examples(seed, _TRAIN), epoch_size, problem.most_steps)
    return Splits(job.data.columns(), train, validation, test, stream)


def _draw(problem: BaseProblem, most_rows: int, *seed: int) -> list[Example]:
    steps = _GENERATED_STEPS * most_rows // _GENERATED_ROWS
    rows = min(most_rows, max(_FEWEST_ROWS, steps // problem.most_steps))
    return list(islice(problem.examples(*seed), rows))


def _from_files(job: Job) -> Splits:
    splits = read_splits(job.data.files(), job.data.columns())
    if all(len(example.input) <= 1 for example in splits.train):
        raise InputError(
            "No training sequence has more than one step. If each row is a step, set data.series "
            "to the column that says which sequence it belongs to. An array's first axis is the "
            "sequences, so cut a single recording into several."
        )
    if splits.validation:
        return splits
    useful = list(filter(counts, splits.train))
    if len(useful) < 2:
        raise InputError(
            f"{len(useful)} training records have a step that counts, which is too few to hold "
            f"some out for validation. Check {_KEYS}, cut a long sequence into several, or give "
            "data.validation."
        )
    train, validation = hold_out(useful, job.data.validation_fraction, job.training.seed)
    idle = [example for example in splits.train if not counts(example)]
    return replace(splits, train=train + idle, validation=validation)


def _checked(
    examples: Sequence[Example], split: str, channels: int, is_bits: bool
) -> list[Example]:
    if not any(map(counts, examples)):
        raise InputError(f"No step of the {split} data counts. Check {_KEYS}.")
    checked = []
    for example in examples:
        place, target = example.place, example.target
        if len(target) != len(example.input):
            raise InputError(
                f"{place}: the input has {len(example.input):,} steps and the target "
                f"{len(target):,}. Give every step a target, with null where it does not count."
            )
        if not counts(example):
            target = np.full((len(target), channels), np.nan)
        if target.shape[1] != channels:
            raise InputError(
                f"{place}: each step's target has {target.shape[1]} values, and {channels} are "
                "expected. Give every target the same channels, as [steps][channels]."
            )
        if (np.abs(target) > np.finfo(np.float32).max).any():
            raise InputError(f"{place}: a target is infinite or beyond 3e38. Correct or mask it.")
        if is_bits and not _holds_bits(target):
            raise InputError(
                f"{place}: a target is neither 0 nor 1, but the outputs are bits. Correct or mask "
                "it, or set data.outputs: numbers."
            )
        checked.append(replace(example, target=target))
    return checked


def _holds_bits(target: np.ndarray) -> bool:
    return bool(((target == 0) | (target == 1) | np.isnan(target)).all())
