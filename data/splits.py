"""Training, validation and test examples, and the seeded choice of validation rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from recurra.data.cache import Cache
from recurra.data.columns import SPLITS, Columns
from recurra.data.examples import Example
from recurra.data.reading import read_examples
from recurra.data.store import Examples
from recurra.errors import InputError

MOST_VALIDATION_ROWS = 50_000  # More would only slow each epoch.


@dataclass(frozen=True)
class Stream:
    """Training examples that never repeat."""

    start: Callable[[], Iterator[Example]]
    epoch_size: int
    most_steps: int


@dataclass
class Splits:
    columns: Columns  # With the input, the target and the kind filled in.
    train: Examples
    validation: Examples
    test: Examples
    stream: Stream | None = None  # If given, it is trained on, and `train` is its first examples.
    is_held_out: bool = False  # Whether `validation` was taken from the training files.

    def __post_init__(self) -> None:
        for name in SPLITS:
            setattr(self, name, Examples.of(getattr(self, name)))

    def is_given_apart(self, name: str) -> bool:
        """Whether the user gave it beside the training data, so that the two may differ."""
        return name == "test" or (name == "validation" and not self.is_held_out)

    def by_name(self) -> dict[str, Examples]:
        return {name: examples for name in SPLITS if (examples := getattr(self, name))}


def read_splits(
    files: dict[str, list[Path]], columns: Columns, cache: Cache | None = None
) -> Splits:
    """Reads the files of `train` and, where there are any, of `validation` and `test`."""
    train, columns = read_examples(files["train"], columns, None, cache and cache.of("train"))
    if not train.sizes.any():
        raise InputError(
            f"Every training sequence is empty, from {train[0].place} on. Check data.input."
        )
    splits = Splits(columns, train, Examples.of([]), Examples.of([]))
    for name in filter(files.get, SPLITS[1:]):
        read = files[name], columns.outside_training(), train.facts["widths"]
        setattr(splits, name, read_examples(*read, cache and cache.of(name))[0])
    return splits


def with_held_out(splits: Splits, fraction: float, seed: int) -> Splits:
    """Unless they have validation rows of their own."""
    if splits.validation:
        return splits
    train, validation = hold_out(splits.train, fraction, seed)
    return replace(splits, train=train, validation=validation, is_held_out=True)


def hold_out(examples: Sequence[Example], fraction: float, seed: int) -> tuple[Examples, Examples]:
    """Training and validation examples."""
    stored = Examples.of(examples)
    is_held = held_rows(stored, fraction, seed)
    return stored.where(~is_held), stored.where(is_held)


def held_rows(examples: Examples, fraction: float, seed: int) -> np.ndarray:
    """A mask: by group if the examples have one, else by time, else by class.

    The lot is drawn from each row's content. So when data grows or is reordered, most held-out rows
    stay held out, and the models from before and after can be compared on them.
    """
    fraction = min(fraction, MOST_VALIDATION_ROWS / len(examples))
    labels = examples.column("label")
    labels = np.zeros(len(examples), np.int32) if labels is None else labels
    if (groups := examples.column("group")) is not None:
        return _whole_groups(groups, labels, fraction, seed)
    if (times := examples.column("time")) is not None:
        return _latest(times, fraction)
    return _from_each_class(examples.fingerprints, labels, fraction, seed)


def _lots(identities: np.ndarray, salt: np.ndarray | int) -> np.ndarray:
    """SplitMix64, which scatters its input over all 64 bits."""
    lots = identities + np.array(salt, np.uint64, ndmin=1) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        lots ^= lots >> np.uint64(shift)
        lots *= np.uint64(factor)
    return lots


def _from_each_class(
    fingerprints: np.ndarray, labels: np.ndarray, fraction: float, seed: int
) -> np.ndarray:
    # Each copy draws its own lot, or all copies of a common row would leave training together.
    lots = _lots(_lots(fingerprints, seed), _copy_numbers(fingerprints))
    by_class, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    is_held, seen, held = np.zeros(len(labels), bool), 0, 0
    for count in counts[counts > 0].tolist():
        rows = by_class[seen : seen + count]
        # Rounding the running total keeps the fraction right over many small classes.
        seen += count
        due = min(max(1, round(fraction * seen)) - held, count - 1)
        is_held[rows[np.argpartition(lots[rows], due)[:due]]] = True
        held += due
    if len(labels) == 1:
        raise InputError(
            "There is one record, so none can be held out for validation. Add more, or give "
            "data.validation."
        )
    if not held:
        raise InputError(
            "Every record has a label of its own, so none can be held out for validation. "
            "Check data.target, or give data.validation."
        )
    return is_held


def _copy_numbers(fingerprints: np.ndarray) -> np.ndarray:
    """For each row, how many earlier ones are the same."""
    order = np.argsort(fingerprints, kind="stable")
    positions = np.arange(len(order), dtype=np.int32)
    is_first = np.append(True, np.diff(fingerprints[order]) != 0)
    numbers = np.empty_like(positions)
    numbers[order] = positions - np.maximum.accumulate(positions * is_first)
    return numbers


def _whole_groups(groups: np.ndarray, labels: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    order = np.argsort(groups, kind="stable")
    names, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    wanted, left = fraction * len(groups), np.bincount(labels)
    is_held, held = np.zeros(len(groups), bool), 0
    # A group far larger than the share is a last resort: training would lose too much.
    for group in np.lexsort([_lots(names, seed), np.maximum(sizes, 2 * wanted)]):
        if held >= wanted:
            break
        if held and abs(held + sizes[group] - wanted) > abs(held - wanted):
            continue
        rows = order[starts[group] : starts[group] + sizes[group]]
        classes, taken = np.unique(labels[rows], return_counts=True)
        if (taken < left[classes]).all():
            left[classes] -= taken
            is_held[rows] = True
            held += len(rows)
    if not held:
        raise InputError(
            "No group can be held out for validation without taking a whole class, or all records, "
            "from training. Set data.group to a column with more groups, or give data.validation."
        )
    return is_held


def _latest(times: np.ndarray, fraction: float) -> np.ndarray:
    if times.min() == times.max():
        raise InputError(
            "Every record has the same time, so there are no latest ones to hold out. "
            "Check data.time, or give data.validation."
        )
    # Rows that share a time stay on one side.
    cut = np.sort(times)[-max(1, round(fraction * len(times)))]
    return (times >= cut) & (times > times.min())
