"""What TFDV cannot see: faults of whole sequences, and between splits. Each names its first record.

Time is checked as it is read, in `series.py`, and each task adds checks of its own.
"""

from collections.abc import Callable, Sequence

import numpy as np

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features.static import MOST_CATEGORIES
from recurra.data.features.vocabulary import UNKNOWN
from recurra.data.splits import Splits
from recurra.data.store import Examples

Encode = Callable[[Sequence[Example]], list[np.ndarray]]

_ROWS_ENCODED = 5000
_USUAL_UNKNOWN_SHARE = 0.2
_USUAL_DUPLICATE_SHARE = 0.25  # Sets of short messages have a tenth or so by nature.


def check_splits(splits: Splits, encode: Encode) -> list[str]:
    """Warnings. What would make the model wrong has been raised as the data was read."""
    findings = _rare_categories(splits.train.sample, splits.columns)
    for name, examples in splits.by_name().items():
        findings += check_examples(examples, f"{name} records")
        if name != "train" and needs_known_tokens(splits.columns):
            findings += unknown_tokens(examples, encode)
        if splits.is_given_apart(name):
            findings += _shared(splits.train, examples, name)
        elif name == "validation":
            findings += _shared(splits.train, examples, "held-out")
    return list(dict.fromkeys(findings))


def check_examples(examples: Examples, records: str) -> list[str]:
    findings = list(examples.facts.get("notes", []))
    if empty := examples.where(examples.sizes == 0):
        findings.append(
            f"{empty[0].place}: the sequence is empty, as in {len(empty):,} {records} in all. The "
            "model gives them one and the same answer. Fill them in, or remove them."
        )
    if (missing := examples.column("missing")) is not None and missing.any():
        share = missing.sum(dtype=np.int64) / examples.sizes.sum(dtype=np.int64)
        findings.append(
            f"{examples.where(missing > 0)[0].place}: a reading is missing or NaN, as are "
            f"{100 * share:.2g}% of those in the {records}. The model is told of each gap if "
            "training has some. If these are padding, set data.length."
        )
    return findings


def needs_known_tokens(columns: Columns) -> bool:
    """A tagger is there to meet new names, and reads their spelling."""
    return columns.kind == "text" and columns.target_form != "tags"


def unknown_tokens(examples: Examples, encode: Encode) -> list[str]:
    """The out-of-vocabulary rate."""
    sample = list(examples.at_most(_ROWS_ENCODED))
    ids = [steps if steps.ndim == 1 else steps[:, 0] for steps in encode(sample)]
    unknown = np.array([np.count_nonzero(row == UNKNOWN) for row in ids])
    share = unknown.sum() / max(1, sum(map(len, ids)))
    if share <= _USUAL_UNKNOWN_SHARE:
        return []
    return [
        f"{sample[unknown.argmax()].place}: {unknown.max():,} tokens are out of the vocabulary, as "
        f"are {share:.0%} of those in such records. Add training data like them, or set "
        "data.tokens: char."
    ]


def _shared(train: Examples, others: Examples, name: str) -> list[str]:
    known, asked = np.sort(train.fingerprints), others.fingerprints
    is_shared = known[np.searchsorted(known, asked) % len(known)] == asked
    if not (shared := others.where(is_shared & (others.sizes > 0))):
        return []
    if name == "held-out" and len(shared) <= max(1, _USUAL_DUPLICATE_SHARE * len(others)):
        return []
    remedy = "Remove them from one side."
    if name == "held-out":
        remedy = "If a file or its rows are in data.train twice, remove the copies."
    twin = train.where(train.fingerprints == shared.fingerprints[0])[0]
    return [
        f"{shared[0].place}: the input is a duplicate of training's {twin.place}, and "
        f"{len(shared):,} of the {len(others):,} {name} records have one. That flatters the {name} "
        f"scores. {remedy}"
    ]


def _rare_categories(examples: Sequence[Example], columns: Columns) -> list[str]:
    return [
        f"{examples[0].place.file}: {name!r} has {count:,} categories, of which the model tells "
        f"the commonest {MOST_CATEGORIES} apart. Group them, or drop it from data.static if it is "
        "an id."
        for position, name in enumerate(columns.static or [])
        if columns.is_category(name)
        and (count := len({example.static[position] for example in examples})) > MOST_CATEGORIES
    ]
