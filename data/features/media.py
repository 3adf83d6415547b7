"""What the features of sound, images, video and music share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.features import Chunk, one_a_row


class MediaFeature(ABC):
    """A `Feature`. Its module's `fit` gets all the training examples, not a sample."""

    carry_size = 0

    def __init__(
        self, signature: dict[str, tf.TensorSpec], step: tf.TensorSpec, state: dict[str, Any]
    ) -> None:
        self.signature, self.step, self.state = signature, step, state
        self.size: int = step.shape[0]
        self.resources: list[Any] = []
        self.settings: dict[str, Any] = {}

    @abstractmethod
    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]: ...

    def encode_next(self, raw: dict[str, tf.Tensor], carry: tf.Tensor) -> Chunk:
        """Right where a step depends on no other, and so not for a sound or an image."""
        steps, mask = self.encode(raw)
        return Chunk(steps, mask, mask, carry)

    def steps_in(self, given: Any) -> int:
        """As `encode` would find, at far less cost. Raises ValueError where that would fail."""
        return len(given)


def with_length(name: str, step: Sequence[int], dtype: tf.DType) -> dict[str, tf.TensorSpec]:
    return {
        name: tf.TensorSpec([None, None, *step], dtype),
        "length": tf.TensorSpec([None], tf.int32),
    }


def masked(steps: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Steps [B, T, D] with zeros past each row's length and one step at least, and their mask."""
    T = tf.shape(steps)[1]
    fits = tf.reduce_all((lengths >= 0) & (lengths <= T)) & (tf.size(lengths) == tf.shape(steps)[0])
    with require(fits, "Each row needs a length from 0 to its number of steps"):
        mask = tf.sequence_mask(lengths, tf.maximum(T, 1))
    steps = tf.pad(steps, [[0, 0], [0, tf.maximum(1 - T, 0)], [0, 0]])
    return steps * tf.cast(mask, steps.dtype)[..., None], mask


def row_by_row(
    function: Callable[..., tf.Tensor], rows: Sequence[tf.Tensor], step: tf.TensorSpec
) -> tuple[tf.Tensor, tf.Tensor]:
    """The steps [T, D] that `function` makes of each row, padded, and their mask."""
    spec = tf.RaggedTensorSpec([None, *step.shape], step.dtype, ragged_rank=0)
    ragged = tf.map_fn(
        lambda row: tf.ensure_shape(function(*row), spec.shape),
        tuple(rows),
        parallel_iterations=1,  # So that one file at a time is decoded in memory.
        fn_output_signature=spec,
    )
    steps = tf.ensure_shape(ragged.to_tensor(), [None, None, *step.shape])
    return masked(steps, tf.cast(ragged.row_lengths(), tf.int32))


def require(is_true: tf.Tensor, rule: str) -> Any:
    """A context whose ops run only if it holds. Otherwise the request fails, with `rule`."""
    return tf.control_dependencies([tf.Assert(is_true, [rule])])


def measures(
    examples: Sequence[Example], measure: Callable[[Any], Sequence[float]], names: Sequence[str]
) -> dict[str, pa.ListArray]:
    """For statistics of each record's input as a whole."""
    columns = np.array([measure(example.input) for example in examples], float).T
    return {name: one_a_row(pa.array(each)) for name, each in zip(names, columns, strict=True)}
