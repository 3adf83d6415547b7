"""One kind of input a file, named as `data.kind` is. Each has a `fit` like `fit_feature`.

A feature's `encode` is TensorFlow ops, so that training and the export share one definition.
"""

import importlib
from collections.abc import Sequence
from typing import Any, Protocol

import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example


class Feature(Protocol):
    signature: dict[str, tf.TensorSpec]  # The raw inputs of the export.
    step: tf.TensorSpec  # One encoded step: a token id, or a vector.
    size: int  # How many token ids there are, or how many channels.
    resources: list[Any]  # What the export must keep, such as lookup tables.
    settings: dict[str, Any]  # The job's data keys that were settled from the data.
    state: dict[str, Any]  # What was fitted, as JSON, for a later feature to start from.

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """Steps [B, T, ...], zero past each row's end, and their mask [B, T]. T is at least 1."""

    def describe(self, examples: Sequence[Example]) -> dict[str, pa.ListArray]:
        """The per-step values to take statistics of."""


def fit_feature(
    examples: Sequence[Example], columns: Columns, earlier: dict[str, Any] | None = None
) -> Feature:
    """Given an `earlier` feature's state, it encodes as that one did, and only adds to it."""
    return importlib.import_module(f"{__name__}.{columns.kind}").fit(examples, columns, earlier)
