"""A decoder's look at its source. Q is the number of queries, and S of the source's steps."""

from typing import Any

import keras
from keras import ops

from recurra.models.cell import Shape, Tensor
from recurra.models.checks import check_choice, check_count, checked_mask


@keras.saving.register_keras_serializable(package="recurra")
class Attention(keras.layers.Layer):
    """For each of `queries` [B, Q, H], a weighted mean of the unmasked steps of `source` [B, S, D].

    It returns those means [B, Q, D] and their weights [B, Q, S], the softmax of:

        additive (Bahdanau et al. 2015):     tanh(q W + s U) v, through `units`
        multiplicative (Luong et al. 2015):  q · (s U) / √H

    A row with no step gives zeros.
    """

    def __init__(self, mode: str, units: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("mode", mode, ["additive", "multiplicative"])
        check_count("units", units)
        self.mode = mode
        self.units = units

    def build(self, queries_shape: Shape, source_shape: Shape) -> None:
        H, D = queries_shape[-1], source_shape[-1]
        is_additive = self.mode == "additive"
        self.key_kernel = self.add_weight(name="keys", shape=(D, self.units if is_additive else H))
        if is_additive:
            self.query_kernel = self.add_weight(name="queries", shape=(H, self.units))
            self.score_kernel = self.add_weight(name="scores", shape=(self.units, 1))

    def keys(self, source: Tensor) -> Tensor:
        """s U, which a decoder computes once for all its steps."""
        return ops.matmul(source, self.key_kernel)

    def call(
        self, queries: Tensor, source: Tensor, source_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if (mask := checked_mask(source_mask, source)) is None:
            mask = ops.ones(ops.shape(source)[:2], "bool")
        source = ops.where(mask[..., None], source, 0)
        return self.attend(queries, source, self.keys(source), mask)

    def attend(
        self, queries: Tensor, source: Tensor, keys: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """As a call, given the `keys` of a source that is finite at its masked steps."""
        if self.mode == "additive":
            sums = ops.matmul(queries, self.query_kernel)[:, :, None] + keys[:, None]
            scores = ops.sum(ops.tanh(sums) * self.score_kernel[:, 0], axis=3)
        else:
            scores = ops.einsum("bqh,bsh->bqs", queries * queries.shape[-1] ** -0.5, keys)
        weights = ops.where(mask[:, None], ops.softmax(ops.where(mask[:, None], scores, -1e4)), 0)
        return ops.matmul(weights, source), weights

    def compute_mask(self, queries: Tensor, mask: Any = None) -> Any:
        return [keras.tree.flatten(mask)[0], None]

    def compute_output_shape(self, queries_shape: Shape, source_shape: Shape) -> Any:
        return (*queries_shape[:2], source_shape[2]), (*queries_shape[:2], source_shape[1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mode": self.mode, "units": self.units}
