"""A file for each kind of input, named as `data.kind` is, and the pieces that they share.

A feature's `encode` is TensorFlow ops, so that training and the export share one definition.
A kind's file has `fit`, and `describe(examples, columns)`: the values at each step, for statistics.
"""

import importlib
import keyword
import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example


class Chunk(NamedTuple):
    """The next steps of each row's stream."""

    steps: tf.Tensor  # [B, T, ...]
    mask: tf.Tensor  # [B, T]: the steps that the sequence has if it goes on.
    mask_at_end: tf.Tensor  # [B, T]: the steps that it has if it ends here.
    carry: tf.Tensor  # [B, carry_size], finite float32: what the next chunk needs of this one.


class Feature(Protocol):
    signature: dict[str, tf.TensorSpec]  # The raw inputs of the export.
    step: tf.TensorSpec  # One encoded step: a token id, or a vector.
    size: int  # How many token ids there are, or how many channels.
    carry_size: int
    resources: list[Any]  # What the export must keep, such as lookup tables.
    settings: dict[str, Any]  # The job's data keys that were settled from the data.
    state: dict[str, Any]  # What was fitted, as JSON, for a later feature to start from.

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """Steps [B, T, ...], zero past each row's end, and their mask [B, T]. T is at least 1."""

    def encode_next(self, raw: dict[str, tf.Tensor], carry: tf.Tensor) -> Chunk:
        """As `encode` would after the earlier chunks. A `carry` of zeros stands for the start."""


def fit_feature(
    examples: Sequence[Example], columns: Columns, earlier: dict[str, Any] | None = None
) -> Feature:
    """Given an `earlier` feature's state, it encodes as that one did, and only adds to it."""
    return kind_module(columns).fit(examples, columns, earlier)


def kind_module(columns: Columns) -> ModuleType:
    return importlib.import_module(f"{__name__}.{columns.kind}")


def one_a_row(values: pa.Array) -> pa.ListArray:
    """For statistics of what a whole sequence has once."""
    return pa.ListArray.from_arrays(np.arange(len(values) + 1), values)


def input_names(columns: Sequence[str], stem: str, taken: Sequence[str] = ()) -> list[str]:
    """The columns' names as a signature allows them, or numbered where that leaves two alike."""
    names = [re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_") for column in columns]
    # TensorFlow makes each the name of a parameter.
    names = [f"{name}_" if keyword.iskeyword(name) or name == "self" else name for name in names]
    if len(set(names) - set(taken)) == len(names) and all(name[:1].isalpha() for name in names):
        return names
    return [f"{stem}_{number}" for number in range(1, len(columns) + 1)]
