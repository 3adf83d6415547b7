"""How much each class counts in the loss."""

from collections.abc import Mapping, Sequence

import numpy as np

from recurra.errors import InputError, excerpt, suggest
from recurra.pipeline.job import ClassWeights


def class_weights(
    given: ClassWeights, classes: Sequence[str], counts: Mapping[str, int]
) -> np.ndarray:
    """In the order of `classes`. Their mean over the training data is 1."""
    sizes = np.array([counts.get(name, 0) for name in classes])
    if given == "balanced":
        weights = 1 / np.maximum(sizes, 1)
    else:
        named = dict(given or {})
        if unknown := [name for name in named if name not in classes]:
            raise InputError(
                f"training.class_weights: training has no class {excerpt(unknown[0])}. "
                + suggest(unknown[0], classes)
            )
        weights = np.array([named.get(name, 1.0) for name in classes])
    return (weights / np.average(weights, weights=sizes)).astype(np.float32)
