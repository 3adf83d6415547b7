"""What is timed: a kind of layer, a shape, and equal or ragged lengths."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Shape = tuple[int, int, int, int]  # B, T, D, H
Step = Callable[[], np.ndarray]  # Computes the gradient of x and of every weight, and returns U's.

KINDS = ("elman", "lstm", "gru", "lstm_peephole", "lstm_layer_norm", "bidirectional_lstm")
SHAPES: list[Shape] = [(16, 100, 20, 50), (32, 100, 64, 128), (64, 100, 256, 256)]
SMALLEST_DRAWN, LARGEST_DRAWN = (4, 10, 8, 16), (128, 300, 300, 512)


class Case(NamedTuple):
    kind: str
    shape: Shape
    is_ragged: bool

    def inputs(self) -> tuple[np.ndarray, np.ndarray]:
        """x and the mask. Ragged lengths are uniform from a tenth of T to all of it."""
        B, T, D, _ = self.shape
        rng = np.random.default_rng(0)
        lengths = rng.integers(max(1, T // 10) if self.is_ragged else T, T + 1, B)
        lengths[rng.integers(B)] = T
        return rng.normal(size=(B, T, D)).astype("float32"), np.arange(T) < lengths[:, None]

    def weights(self) -> list[np.ndarray]:
        """W, U, b and any others, in Keras's layout."""
        _, _, D, H = self.shape
        N = H * {"elman": 1, "gru": 3}.get(self.kind, 4)
        rng = np.random.default_rng(1)
        shapes = [(D, N), (H, N), (2, N) if self.kind == "gru" else (N,)]
        shapes += {
            "lstm_peephole": [(H,)] * 3,
            "lstm_layer_norm": [(N,), (N,), (H,), (H,)],
            "bidirectional_lstm": shapes,
        }.get(self.kind, [])
        return [rng.normal(0, (D + H) ** -0.5, shape).astype("float32") for shape in shapes]


def cases(kind: str, drawn: int, rng: np.random.Generator) -> list[Case]:
    """The fixed shapes, and `drawn` more whose sizes are log-uniform."""
    logs = rng.uniform(np.log(SMALLEST_DRAWN), np.log(LARGEST_DRAWN), (drawn, 4))
    shapes = SHAPES + [tuple(sizes) for sizes in np.exp(logs).round().astype(int).tolist()]
    return [Case(kind, shape, is_ragged) for shape in shapes for is_ragged in (False, True)]
