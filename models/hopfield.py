"""Associative memories: each returns the stored pattern that its input most resembles."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from recurra.models.cell import Shape, Tensor
from recurra.models.checks import check_choice, check_count


@keras.saving.register_keras_serializable(package="recurra")
class Hopfield(keras.layers.Layer):
    """Hopfield (1982), on rows s [B, N] of −1 and +1, with 0 for a value that is unknown.

        sᵢ' = sign(s Wᵢ)

    Units update one at a time and in order, which never raises the energy, until none changes or
    `max_sweeps` over all of them are done. W is symmetric with a zero diagonal, and is not trained:
    make the layer with `from_patterns`.
    """

    def __init__(self, max_sweeps: int = 100, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("max_sweeps", max_sweeps)
        self.max_sweeps = max_sweeps

    @classmethod
    def from_patterns(cls, patterns: ArrayLike, rule: str = "hebb", **kwargs: Any) -> Self:
        """Stores X [P, N].

        `hebb`, W = Xᵀ X, holds about 0.14 N random patterns, and far fewer that are alike.
        `projection`, W = X⁺ X (Personnaz et al. 1985), is not troubled by their likeness.
        """
        check_choice("rule", rule, ("hebb", "projection"))
        X = _checked(patterns)
        if not np.isin(X, (-1, 1)).all():
            raise ValueError("Patterns must hold only -1 and +1. For 0 and 1, store 2 * x - 1.")
        W = X.T @ X if rule == "hebb" else np.linalg.pinv(X) @ X
        np.fill_diagonal(W, 0)
        W[np.abs(W) < 1e-9] = 0  # Or rounding would decide a unit that no other bears on.
        layer = cls(**kwargs)
        layer.build(X.shape)
        layer.set_weights([W])
        return layer

    def build(self, input_shape: Shape) -> None:
        N = input_shape[-1]
        self.kernel = self.add_weight(
            name="kernel", shape=(N, N), initializer="zeros", trainable=False
        )
        self.input_spec = keras.InputSpec(ndim=2, axes={-1: N})

    def energy(self, states: Tensor) -> Tensor:
        """−s W sᵀ / 2 for each row."""
        s = ops.convert_to_tensor(states, self.variable_dtype)
        return -ops.sum(ops.matmul(s, self.kernel) * s, axis=-1) / 2

    def call(self, states: Tensor) -> Tensor:
        W = ops.convert_to_tensor(self.kernel, self.compute_dtype)
        N = W.shape[0]

        def update(i: Tensor, s: Tensor) -> Tensor:
            field = ops.matmul(s, ops.take(W, i, axis=0)[:, None])
            # A tie leaves a unit as it is, or makes an unknown one +1.
            is_positive = ops.where(ops.equal(field, 0), s >= 0, field > 0)
            signs = ops.cast(ops.where(is_positive, 1, -1), s.dtype)
            return ops.where(ops.equal(ops.arange(N), i), signs, s)

        def sweep(_: Tensor, s: Tensor) -> tuple[Tensor, Tensor]:
            swept = ops.fori_loop(0, N, update, s)
            return ops.any(ops.not_equal(swept, s)), swept

        first = (ops.convert_to_tensor(True), ops.cast(states, self.compute_dtype))
        _, settled = ops.while_loop(lambda changed, _: changed, sweep, first, self.max_sweeps)
        return ops.stop_gradient(settled)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"max_sweeps": self.max_sweeps}


@keras.saving.register_keras_serializable(package="recurra")
class ModernHopfield(keras.layers.Layer):
    """Ramsauer et al. (2020), on real ξ [..., N], repeating this `updates` times:

        ξ' = softmax(β ξ Xᵀ) X

    X [`patterns`, N] is trained like any weight, or given to `from_patterns`. A large `beta` picks
    the one pattern with the largest product, so give them equal norms; a small one averages.
    """

    def __init__(self, patterns: int, beta: float = 1.0, updates: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("patterns", patterns)
        check_count("updates", updates)
        if not beta > 0:
            raise ValueError(f"beta must be above 0, got {beta}.")
        self.patterns = patterns
        self.beta = beta
        self.updates = updates
        self.supports_masking = True

    @classmethod
    def from_patterns(cls, patterns: ArrayLike, **kwargs: Any) -> Self:
        X = _checked(patterns)
        layer = cls(len(X), **kwargs)
        layer.build(X.shape)
        layer.set_weights([X])
        return layer

    def build(self, input_shape: Shape) -> None:
        N = input_shape[-1]
        self.memory = self.add_weight(name="memory", shape=(self.patterns, N))
        self.input_spec = keras.InputSpec(min_ndim=2, axes={-1: N})

    def energy(self, states: Tensor) -> Tensor:
        """ξ ξᵀ / 2 − log Σ exp(β ξ Xᵀ) / β for each row, without the paper's constant terms."""
        xi = ops.convert_to_tensor(states, self.variable_dtype)
        return ops.sum(xi * xi, -1) / 2 - ops.logsumexp(self._scores(xi), -1) / self.beta

    def call(self, states: Tensor) -> Tensor:
        for _ in range(self.updates):
            states = ops.matmul(ops.softmax(self._scores(states)), self.memory)
        return states

    def _scores(self, xi: Tensor) -> Tensor:
        return self.beta * ops.matmul(xi, ops.transpose(self.memory))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        options = {"patterns": self.patterns, "beta": self.beta, "updates": self.updates}
        return super().get_config() | options


def _checked(patterns: ArrayLike) -> np.ndarray:
    X = np.asarray(patterns, float)
    if X.ndim != 2 or not X.size:
        raise ValueError(f"Patterns must be [count, width], one to a row; got shape {X.shape}.")
    if not np.isfinite(X).all():
        raise ValueError("Patterns must be finite, but hold NaN or infinity.")
    return X
