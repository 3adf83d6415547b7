"""From a sequence of vectors to one vector."""

from typing import Any

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor
from recurra.models.checks import check_choice, checked_mask


def last_step(sequences: Tensor, mask: Tensor | None) -> Tensor:
    """The last unmasked step of each row of [B, T, H], or zeros where there is none."""
    if mask is None:
        return sequences[:, -1]
    steps = ops.arange(ops.shape(mask)[1])
    last = ops.max(ops.where(mask, steps, -1), axis=1, keepdims=True)
    return _sum(sequences, ops.equal(steps, last))


def _sum(sequences: Tensor, mask: Tensor) -> Tensor:
    return ops.sum(ops.where(mask[..., None], sequences, 0), axis=1)


def _mean(sequences: Tensor, mask: Tensor) -> Tensor:
    steps = ops.sum(ops.cast(mask, "int32"), axis=1, keepdims=True)
    # In 16 bits, a sum of many steps would overflow or stop growing.
    wide = ops.cast(sequences, keras.backend.result_type(sequences.dtype, "float32"))
    return ops.cast(_sum(wide, mask) / ops.cast(ops.maximum(steps, 1), wide.dtype), sequences.dtype)


def _max(sequences: Tensor, mask: Tensor) -> Tensor:
    largest = ops.max(ops.where(mask[..., None], sequences, float("-inf")), axis=1)
    return ops.where(ops.any(mask, axis=1, keepdims=True), largest, 0)


_UNWEIGHTED = {"last": last_step, "mean": _mean, "max": _max}


@keras.saving.register_keras_serializable(package="recurra")
class Pooling(keras.layers.Layer):
    """Reduces each row's unmasked steps of [B, T, H] to [B, H]. A row with none gives zeros.

    `mode` is `last`, `mean`, `max` or `attention`, which learns to weigh the steps h:

        a = softmax over steps of tanh(h W + b) v,  output = Σ a h
    """

    def __init__(self, mode: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("mode", mode, [*_UNWEIGHTED, "attention"])
        self.mode = mode
        self.supports_masking = True
        self.input_spec = keras.InputSpec(ndim=3)

    def build(self, sequences_shape: Shape) -> None:
        if self.mode == "attention":
            H = sequences_shape[2]
            self.kernel = self.add_weight(name="kernel", shape=(H, H))
            self.bias = self.add_weight(name="bias", shape=(H,), initializer="zeros")
            self.query = self.add_weight(name="query", shape=(H, 1))

    def call(self, sequences: Tensor, mask: Tensor | None = None) -> Tensor:
        mask = checked_mask(mask, sequences)
        if mask is None:
            mask = ops.ones(ops.shape(sequences)[:2], "bool")
        return _UNWEIGHTED.get(self.mode, self._attend)(sequences, mask)

    def extend(self, sequences: Tensor, mask: Tensor, summary: list[Tensor]) -> list[Tensor]:
        """Streams: adds steps to a summary of earlier ones, which starts as zeros.

        It is the output so far [B, H], and n and m [B, 1], where n exp(m) is the weight of its
        steps. m is their highest score, and keeps the exponentials in range. Without attention
        every score is 0, and n counts the steps.
        """
        output, n, m = summary
        h = ops.where(mask[..., None], sequences, 0)
        scores = self._scores(h) if self.mode == "attention" else ops.zeros_like(h[..., 0])
        # The summary joins as one step, before the others.
        h = ops.concatenate([output[:, None], h], axis=1)
        counts = ops.concatenate([n, ops.cast(mask, n.dtype)], axis=1)
        scores, mask = ops.concatenate([m, scores], axis=1), ops.greater(counts, 0)
        m = _max(scores[..., None], mask)
        weights = ops.where(mask, counts * ops.exp(scores - m), 0)
        n = ops.sum(weights, axis=1, keepdims=True)
        if self.mode in ("last", "max"):
            return [_UNWEIGHTED[self.mode](h, mask), n, m]
        return [ops.sum(weights[..., None] * h, axis=1) / ops.maximum(n, 1), n, m]

    def _scores(self, h: Tensor) -> Tensor:
        return ops.matmul(ops.tanh(ops.matmul(h, self.kernel) + self.bias), self.query)[..., 0]

    def _attend(self, sequences: Tensor, mask: Tensor) -> Tensor:
        h = ops.where(mask[..., None], sequences, 0)
        # A row with no step weighs its zeros, as a softmax of nothing would be NaN.
        ignored = ops.logical_and(ops.logical_not(mask), ops.any(mask, axis=1, keepdims=True))
        attention = ops.softmax(ops.where(ignored, float("-inf"), self._scores(h)))
        return ops.matmul(attention[:, None], h)[:, 0]

    def compute_mask(self, sequences: Tensor, mask: Tensor | None = None) -> None:
        return None

    def compute_output_shape(self, sequences_shape: Shape) -> Shape:
        return sequences_shape[0], sequences_shape[2]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mode": self.mode}
