"""The batches on which the language tasks are timed, and the sizes of their default models."""

from dataclasses import dataclass

import numpy as np

DROPOUT = 0.3
SMOOTHING = 0.1
CHARACTERS = 80
SPELT = 12
SPELLING_UNITS = 32


@dataclass(frozen=True)
class Case:
    task: str
    rows: int
    steps: int
    words: int  # That the model reads.
    outputs: int  # Tags, or tokens that it writes.
    embedding: int
    units: int

    def batch(self) -> dict[str, np.ndarray]:
        """Rows fill from half the steps to all, as in a bucket. Running text fills all."""
        rng, shape = np.random.default_rng(0), (self.rows, self.steps)
        shortest = self.steps if self.task == "generate" else self.steps // 2 + 1
        lengths = np.append(self.steps, rng.integers(shortest, self.steps + 1, self.rows - 1))
        mask = np.arange(self.steps) < lengths[:, None]
        is_spelt = np.arange(SPELT) < rng.binomial(SPELT - 1, 0.35, (*shape, 1)) + 1
        spellings = rng.integers(2, CHARACTERS, is_spelt.shape) * is_spelt * mask[..., None]
        return {
            "words": (rng.integers(2, self.words, shape) * mask).astype(np.int32),
            "spellings": spellings.astype(np.int32),
            "target": (rng.integers(2, self.outputs, shape) * mask).astype(np.int32),
            "mask": mask,
        }


CASES = [
    Case("tag", 32, 32, 10_000, 17, 128, 128),
    Case("tag", 32, 64, 30_000, 5, 128, 128),
    Case("generate", 32, 64, 70, 70, 64, 384),
    Case("generate", 32, 64, 8000, 8000, 192, 384),
    Case("translate", 32, 12, 50, 50, 128, 192),
    Case("translate", 64, 24, 18_000, 4500, 128, 192),
]
