"""The plain loop. It holds no XLA, which stock TF Serving refuses."""

from typing import Any

import tensorflow as tf

from recurra.models.cell import Tensor
from recurra.models.loop.steps import Operands, Step, masked
from recurra.models.loop.tensors import at, project, shaped_like, span, where


def run(step: Step, operands: Operands, mask: Tensor | None) -> tuple[Tensor, list[Tensor]]:
    """Maps x [B, T, D] to outputs [B, T, H] and final states."""
    x, states, W, b, weights = operands
    T = tf.shape(x)[1]
    keep = None if mask is None else tf.transpose(mask)
    first, last = (0, T - 1) if keep is None else span(keep)
    # Zeroed, because NaN in the padding would reach the gradients even through a mask.
    xW = project(tf.transpose(where(mask, x), [1, 0, 2]), W) + b

    def advance(t: Tensor, states: list[Tensor], outputs: tf.TensorArray) -> tuple[Any, ...]:
        step_t = masked(step, None if keep is None else at(keep, t))
        output, next_states = step_t(at(xW, t), states, weights, tf.matmul)
        return t + 1, shaped_like(next_states, states), outputs.write(t, output)

    outputs = tf.TensorArray(x.dtype, T)
    _, states, outputs = tf.while_loop(
        lambda t, *_: t <= last, advance, (first, states, outputs), maximum_iterations=T
    )
    return tf.transpose(outputs.stack(), [1, 0, 2]), states
