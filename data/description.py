"""What TFDV takes statistics of: a column for each channel, token stream, target and length."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features import kind_module, one_a_row, sound, static
from recurra.data.features.numbers import by_channel, channel_names

LENGTH = "(length)"


def described(examples: Sequence[Example], columns: Columns) -> pa.RecordBatch:
    """A row for each example. A cell has a value for each step, or one for the whole sequence."""
    steps = kind_module(columns).describe(examples, columns)
    lengths = next(iter(steps.values())).value_lengths().cast(pa.int64())
    return pa.RecordBatch.from_pydict(
        _targets(examples, columns)
        | steps
        # Media have lengths of their own, and that of a series, which grows, says nothing.
        | ({LENGTH: one_a_row(lengths)} if columns.kind in ("text", "numbers") else {})
        | static.describe(examples, columns)
    )


def target_names(examples: Sequence[Example], columns: Columns) -> list[str]:
    return list(_targets(examples[:1], columns))


def _targets(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    names = columns.target_names()
    if examples[0].target is None:
        return {}
    if examples[0].label is not None:
        return {names[0]: one_a_row(pa.array([example.target for example in examples]))}
    if isinstance(examples[0].target, bytes):
        return sound.describe_targets(examples, columns)
    if isinstance(examples[0].target, tuple):
        amounts = zip(*(example.target for example in examples), strict=True)
        return {n: one_a_row(pa.array(each)) for n, each in zip(names, amounts, strict=True)}
    if isinstance(examples[0].target, list):
        is_text = columns.target_form == "text"
        rows = (e.target[0].split() if is_text else [*filter(None, e.target)] for e in examples)
        return {", ".join(names): pa.array(rows, pa.list_(pa.string()))}
    counted = [e.target[~np.isnan(e.target).all(axis=1)] for e in examples]
    return by_channel(counted, channel_names(names, counted[0].shape[1], "target"))
