"""A linear-chain conditional random field (Lafferty et al. 2001). K is the number of tags."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from recurra.models.cell import Shape, Tensor
from recurra.models.checks import checked_mask
from recurra.models.pooling import last_step

_FORBIDDEN = -1e4  # Finite, as infinities would meet in the sums and give NaN.


@keras.saving.register_keras_serializable(package="recurra")
class CRF(keras.layers.Layer):
    """From each step's scores [B, T, K] to the best sequence of tags [B, T], -1 where masked.

    A sequence's score is the sum of its tags' scores and of `transitions[a + 1, b + 1]` wherever b
    follows a. Row 0 is for the first tag, and column 0 for the last. Masked steps are skipped.
    Called with the true `tags`, it adds their mean negative log-likelihood to the model's losses.

    Args:
        allowed: Which transitions can occur, laid out as `transitions` is. By default, all.
    """

    def __init__(self, allowed: Sequence[Sequence[bool]] | None = None, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32"} | kwargs)  # 16 bits cannot sum a long sequence.
        self.allowed = None if allowed is None else np.array(allowed, bool)
        self.supports_masking = True

    def build(self, scores_shape: Shape) -> None:
        if len(scores_shape) != 3 or not scores_shape[2]:
            raise ValueError(f"Expected scores [batch, steps, tags], got shape {scores_shape}.")
        shape = (scores_shape[2] + 1,) * 2
        if self.allowed is not None and self.allowed.shape != shape:
            raise ValueError(f"allowed must have shape {shape}, got {self.allowed.shape}.")
        self.transitions = self.add_weight(name="transitions", shape=shape, initializer="zeros")

    def call(
        self,
        scores: Tensor,
        tags: Tensor | None = None,
        mask: Tensor | None = None,
        scores_mask: Tensor | None = None,
    ) -> Tensor:
        # Beside the tags, Keras passes an earlier layer's mask only under this name.
        mask = scores_mask if mask is None else mask
        if tags is not None:
            self.add_loss(-ops.mean(self.log_likelihood(scores, tags, mask)))
        return self.decode(scores, mask)

    def decode(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        """By Viterbi's algorithm."""
        scores, mask, A = map(ops.stop_gradient, self._operands(scores, mask))
        before, _, last = _forward(scores, mask, A, ops.max)

        def back(tags: tuple[Tensor, Tensor], step: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            (tag, _), (best_before, is_kept) = tags, step
            into_tag = ops.take(ops.transpose(A[1:, 1:]), tag, axis=0)
            return ops.where(is_kept, ops.argmax(best_before + into_tag, axis=1), tag), tag

        final = ops.argmax(last + A[1:, 0], axis=1)
        _, tags = _scan(back, (final, final), (before, mask), reverse=True)
        return ops.where(mask, tags, -1)

    def marginals(self, scores: Tensor, mask: Tensor | None = None) -> Tensor:
        """The probability of each tag at each step, [B, T, K]. It has no gradient."""
        scores, mask, A = map(ops.stop_gradient, self._operands(scores, mask))
        return _marginals(scores, mask, A, _forward(scores, mask, A, ops.logsumexp)[1])

    def log_likelihood(self, scores: Tensor, tags: Tensor, mask: Tensor | None = None) -> Tensor:
        """Of each row's `tags` [B, T]. A tag of -1 is unknown: all that it could be are summed."""
        scores, mask, A = self._operands(scores, mask)
        tags = ops.cast(tags, "int32")[..., None]
        fits = ops.logical_or(tags < 0, ops.equal(tags, ops.arange(scores.shape[2])))
        both = ops.concatenate([ops.where(fits, scores, _FORBIDDEN), scores], axis=0)
        of_tags, of_all = ops.split(_log_total(both, ops.concatenate([mask, mask], axis=0), A), 2)
        return of_tags - of_all

    def _operands(self, scores: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        scores = ops.convert_to_tensor(scores, self.compute_dtype)
        if not self.built:
            self.build(tuple(scores.shape))
        if (mask := checked_mask(mask, scores)) is None:
            mask = ops.ones(ops.shape(scores)[:2], "bool")
        A = ops.convert_to_tensor(self.transitions)
        A = A if self.allowed is None else ops.where(self.allowed, A, _FORBIDDEN)
        return ops.where(mask[..., None], scores, 0), mask, A

    def compute_output_spec(self, scores: Tensor, *_: Any, **__: Any) -> Tensor:
        return keras.KerasTensor(scores.shape[:2], "int32")

    def compute_mask(self, scores: Tensor, mask: Any = None) -> Any:
        return keras.tree.flatten(mask)[0]

    def get_config(self) -> dict[str, Any]:
        allowed = None if self.allowed is None else self.allowed.tolist()
        return super().get_config() | {"allowed": allowed}


def _forward(scores: Tensor, mask: Tensor, A: Tensor, total: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The `total` over paths that end in each tag: before each step, into it, and after the last.

    The first and the third are scaled to a total of 0, or a long sequence would lose its digits.
    """

    def advance(earlier: tuple[Tensor, ...], step: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        before, (score, is_kept, is_first) = earlier[-1], step
        into = _into(before, is_first, A, total)
        after = into + score - total(into + score, axis=1, keepdims=True)
        return before, into, ops.where(is_kept[:, None], after, before)

    zeros = ops.zeros_like(scores[:, 0])
    before, into, after = _scan(advance, (zeros,) * 3, (scores, mask, _is_first(mask)))
    return before, into, after[:, -1]


def _into(before: Tensor, is_first: Tensor, A: Tensor, total: Any) -> Tensor:
    return ops.where(is_first[..., None], A[0, 1:], total(before[..., None] + A[1:, 1:], axis=-2))


def _marginals(scores: Tensor, mask: Tensor, A: Tensor, into: Tensor) -> Tensor:
    backwards = ops.flip(scores, 1), ops.flip(mask, 1), ops.transpose(A)
    out_of = ops.flip(_forward(*backwards, ops.logsumexp)[1], 1)
    return ops.where(mask[..., None], ops.softmax(into + scores + out_of), 0)


def _log_total(scores: Tensor, mask: Tensor, A: Tensor) -> Tensor:
    """log Σ exp(score) over all sequences, which is 0 for a row with no step."""
    fixed_scores, fixed_A = ops.stop_gradient(scores), ops.stop_gradient(A)
    before, into, last = _forward(fixed_scores, mask, fixed_A, ops.logsumexp)
    steps = ops.sum(ops.where(mask, ops.logsumexp(into + fixed_scores, axis=2), 0), axis=1)
    value = ops.where(ops.any(mask, axis=1), steps + ops.logsumexp(last + fixed_A[1:, 0], 1), 0)
    # Its gradient is how often each tag and transition is expected. This sum has the same one,
    # and needs no pass back through the loops.
    expected = _marginals(fixed_scores, mask, fixed_A, into)
    at_steps = expected * (scores + _into(before, _is_first(mask), A, ops.logsumexp))
    stand_in = ops.sum(at_steps, (1, 2)) + ops.sum(last_step(expected, mask) * A[1:, 0], axis=1)
    return value + (stand_in - ops.stop_gradient(stand_in))


def _is_first(mask: Tensor) -> Tensor:
    return ops.equal(ops.cumsum(ops.cast(mask, "int32"), axis=1), 1)


def _scan(advance: Any, first: Any, steps: Any, reverse: bool = False) -> Any:
    """All that `advance` returns, [B, T, ...]. Keras's own scan needs T to be fixed."""
    import tensorflow as tf  # Late, so that the cells work on a backend without it.

    found = tf.scan(advance, tuple(map(_swapped, steps)), first, reverse=reverse)
    return tuple(map(_swapped, found))


def _swapped(tensor: Tensor) -> Tensor:
    return ops.transpose(tensor, (1, 0, *range(2, len(tensor.shape))))
