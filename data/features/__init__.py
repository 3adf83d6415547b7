"""One kind of input a file, named as `data.kind` is. Each has a `fit` like `fit_feature`.

A feature's `encode` is TensorFlow ops, so that training and the export share one definition.
"""

import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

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

    def describe(self, examples: Sequence[Example]) -> dict[str, pa.ListArray]:
        """The per-step values to take statistics of."""


def fit_feature(
    examples: Sequence[Example], columns: Columns, earlier: dict[str, Any] | None = None
) -> Feature:
    """Given an `earlier` feature's state, it encodes as that one did, and only adds to it."""
    return importlib.import_module(f"{__name__}.{columns.kind}").fit(examples, columns, earlier)
