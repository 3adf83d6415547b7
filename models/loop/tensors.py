"""Operations on batches of sequences that both loops use."""

from typing import Any

import tensorflow as tf

from recurra.models.cell import Tensor


def flat_rows(tensor: Tensor) -> Tensor:
    return tf.reshape(tensor, [-1, tensor.shape[-1]])


def project(steps: Tensor, matrix: Tensor) -> Tensor:
    """[T, B, D] times [D, N], as one product."""
    shape = tf.shape(steps)
    return tf.reshape(flat_rows(steps) @ matrix, [shape[0], shape[1], matrix.shape[1]])


def where(keep: Tensor | None, kept: Tensor, otherwise: Tensor | None = None) -> Tensor:
    """Chooses by the leading axes. Zero stands in for `otherwise`."""
    if keep is None:
        return kept
    keep = keep[(..., *[None] * (kept.shape.rank - keep.shape.rank))]
    return tf.where(keep, kept, tf.zeros([], kept.dtype) if otherwise is None else otherwise)


def at(tensors: Any, index: Tensor) -> Any:
    """By gather, because XLA lowers `tensor[index]` to a padded copy of the whole tensor."""
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, index), tensors)


def span(keep: Tensor) -> tuple[Tensor, Tensor]:
    """The first and last steps that any row of `keep` [T, B] uses, or step 0 if none does."""
    used, steps = tf.reduce_any(keep, axis=1), tf.range(tf.shape(keep)[0])
    last = tf.reduce_max(tf.where(used, steps, 0))
    return tf.reduce_min(tf.where(used, steps, last)), last


def shaped_like(carry: Any, before: Any) -> Any:
    """A step can lose track of a known batch size, and `tf.while_loop` refuses that."""
    return tf.nest.map_structure(
        lambda new, old: tf.ensure_shape(new, old.shape) if tf.is_tensor(new) else new,
        carry,
        before,
    )
