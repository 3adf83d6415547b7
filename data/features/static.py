"""Numbers and categories that hold for a whole sequence. The model reads them at every step."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features import Chunk, Feature, input_names, one_a_row
from recurra.data.features.numbers import NumbersFeature, scales_of

MOST_CATEGORIES = 100

Column = list[str] | NumbersFeature


class WithStatic:
    """A step is the sequence's own, with any ids as numbers, and then the static values."""

    def __init__(self, sequence: Feature, names: Sequence[str], states: list[Any]) -> None:
        """A category's state is its known values, and a number's is its scales."""
        self.sequence = sequence
        self.size, self.carry_size = sequence.size, sequence.carry_size
        self.settings, self.resources = sequence.settings, sequence.resources
        self.state = sequence.state | {"static": states}
        taken = [*sequence.signature, "state", "length", "values"]
        taken += getattr(sequence, "samples_signature", ())
        self._columns = {
            name: column_of(state)
            for name, state in zip(input_names(names, "static", taken), states, strict=True)
        }
        self.signature = sequence.signature | {
            name: tf.TensorSpec([None], tf.string if isinstance(column, list) else tf.float64)
            for name, column in self._columns.items()
        }
        widths = map(width_of, self._columns.values())
        self.step = tf.TensorSpec([sequence.step.shape.num_elements() + sum(widths)], tf.float32)

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        steps, mask = self.sequence.encode(raw)
        return self._joined(steps, mask, raw), mask

    def encode_next(self, raw: dict[str, tf.Tensor], carry: tf.Tensor) -> Chunk:
        chunk = self.sequence.encode_next(raw, carry)
        return chunk._replace(steps=self._joined(chunk.steps, chunk.mask, raw))

    def _joined(self, steps: tf.Tensor, mask: tf.Tensor, raw: dict[str, tf.Tensor]) -> tf.Tensor:
        steps = tf.cast(steps, tf.float32)  # Exact, for ids below 2^24.
        steps = steps[..., None] if steps.shape.rank == 2 else steps
        static = tf.concat([encoded(c, raw[name]) for name, c in self._columns.items()], axis=1)
        return tf.concat([steps, tf.where(mask[..., None], static[:, None], 0.0)], axis=2)


def column_of(state: Any) -> Column:
    return state if isinstance(state, list) else NumbersFeature(["value"], state, False)


def width_of(column: Column) -> int:
    return len(column) if isinstance(column, list) else column.step.shape[0]


def encoded(column: Column, given: tf.Tensor) -> tf.Tensor:
    """One-hot, where any other category is all zeros; or scaled as a sequence of one step."""
    if isinstance(column, list):
        # As `cells.identifier` read the training data.
        spelt = tf.strings.regex_replace(tf.strings.strip(given), r"^(-?\d+)\.00?$", r"\1")
        return tf.cast(spelt[:, None] == tf.constant(column), tf.float32)
    values = tf.cast(given, column.signature["values"].dtype)[:, None, None]
    return column.encode({"values": values, "length": tf.ones_like(given, tf.int32)})[0][:, 0]


def with_static(
    sequence: Feature, examples: Sequence[Example], columns: Columns, earlier: dict[str, Any] | None
) -> Feature:
    if not columns.static or "static" in sequence.state:  # It may read them in its own way.
        return sequence
    values = zip(*(example.static for example in examples), strict=True)
    return WithStatic(
        sequence, columns.static, earlier["static"] if earlier else [*map(fit_column, values)]
    )


def without_static(feature: Feature) -> Feature:
    return feature.sequence if isinstance(feature, WithStatic) else feature


def fit_column(values: Sequence[Any]) -> Any:
    if isinstance(values[0], str):
        return [value for value, _ in Counter(values).most_common(MOST_CATEGORIES)]
    scales = scales_of([np.array(values, float)[:, None]])
    return scales | {"change_scale": scales["scale"]}


def describe(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    values = zip(*(example.static for example in examples), strict=True)
    return {
        name: one_a_row(pa.array(column))
        for name, column in zip(columns.static or [], values, strict=True)
    }
