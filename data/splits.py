"""Training, validation and test examples, and the seeded choice of validation rows."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.examples import Example, read_examples
from recurra.errors import InputError


@dataclass(frozen=True)
class Stream:
    """Training examples that never repeat."""

    start: Callable[[], Iterator[Example]]
    epoch_size: int
    most_steps: int


@dataclass(frozen=True)
class Splits:
    columns: Columns  # With the input, the target and the kind filled in.
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    stream: Stream | None = None  # If given, it is trained on, and `train` is its first examples.

    def by_name(self) -> dict[str, list[Example]]:
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: examples for name, examples in splits.items() if examples}


def read_splits(files: dict[str, list[Path]], columns: Columns) -> Splits:
    """Reads the files of `train` and, where there are any, of `validation` and `test`."""
    train, kind = read_examples(files["train"], columns)
    columns = columns.model_copy(update={"kind": kind})
    channels = train[0].input.shape[1] if kind == "numbers" else None
    validation, test = (
        read_examples(files[name], columns.outside_training(), channels)[0] if name in files else []
        for name in ("validation", "test")
    )
    return Splits(columns, train, validation, test)


def hold_out(
    examples: Sequence[Example], fraction: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Training and validation examples: by group if they have one, else by time, else by class.

    The lot is drawn from each row's content. So when data grows or is reordered, most held-out rows
    stay held out, and the models from before and after can be compared on them.
    """
    if examples[0].group is not None:
        held = _whole_groups(examples, fraction, seed)
    elif examples[0].time is not None:
        held = _latest(examples, fraction)
    else:
        held = _from_each_class(examples, fraction, seed)
    return (
        [example for row, example in enumerate(examples) if row not in held],
        [examples[row] for row in sorted(held)],
    )


def _rows_by(examples: Sequence[Example], field: str) -> list[list[int]]:
    rows = defaultdict(list)
    for row, example in enumerate(examples):
        rows[getattr(example, field)].append(row)
    return list(rows.values())


def _lot(*identity: object) -> bytes:
    return hashlib.blake2b(ascii(identity).encode(), digest_size=8).digest()


def _from_each_class(examples: Sequence[Example], fraction: float, seed: int) -> set[int]:
    copies: Counter[int] = Counter()
    lots = []
    for fingerprint in map(Example.fingerprint, examples):
        copies[fingerprint] += 1  # Or all copies of a common row would leave training together.
        lots.append(_lot(seed, fingerprint, copies[fingerprint]))
    held: set[int] = set()
    seen = 0
    for rows in _rows_by(examples, "label"):
        # Rounding the running total keeps the fraction right over many small classes.
        seen += len(rows)
        due = max(1, round(fraction * seen)) - len(held)
        held.update(sorted(rows, key=lots.__getitem__)[: min(due, len(rows) - 1)])
    if not held:
        raise InputError(
            "Every record has a label of its own, so none can be held out for validation. "
            "Check data.target, or give data.validation."
        )
    return held


def _whole_groups(examples: Sequence[Example], fraction: float, seed: int) -> set[int]:
    groups = _rows_by(examples, "group")
    groups.sort(key=lambda rows: _lot(seed, examples[rows[0]].group))
    wanted = fraction * len(examples)
    # A group far larger than the share is a last resort: training would lose too much.
    groups.sort(key=lambda rows: max(len(rows), 2 * wanted))
    left = Counter(example.label for example in examples)
    held: set[int] = set()
    for rows in groups:
        if held and abs(len(held) + len(rows) - wanted) > abs(len(held) - wanted):
            continue
        taken = Counter(examples[row].label for row in rows)
        if all(count < left[label] for label, count in taken.items()):
            left.subtract(taken)
            held.update(rows)
    if not held:
        raise InputError(
            "No group can be held out for validation without taking a whole class, or all records, "
            "from training. Set data.group to a column with more groups, or give data.validation."
        )
    return held


def _latest(examples: Sequence[Example], fraction: float) -> set[int]:
    times = [example.time or 0.0 for example in examples]
    if len(set(times)) == 1:
        raise InputError(
            "Every record has the same time, so there are no latest ones to hold out. "
            "Check data.time, or give data.validation."
        )
    # Rows that share a time stay on one side.
    cut = sorted(times)[-max(1, round(fraction * len(times)))]
    earliest = min(times)
    return {row for row, time in enumerate(times) if time >= cut and time > earliest}
