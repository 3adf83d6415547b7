"""Encodes examples for training by the very path that a request takes to the served model."""

from collections.abc import Sequence

import numpy as np

from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.serving import adapter
from recurra.serving.servable import spec_of


def encode(examples: Sequence[Example], feature: Feature) -> list[np.ndarray]:
    specs = {name: spec_of(spec.dtype, spec.shape) for name, spec in feature.signature.items()}
    sequences: dict[int, np.ndarray] = {}
    checked = adapter.checked_rows([example.instance(specs) for example in examples], specs)
    for positions, raw in adapter.chunks(checked, specs):
        steps, mask = (tensor.numpy() for tensor in feature.encode(raw))
        sequences.update((p, steps[row, mask[row]]) for row, p in enumerate(positions))
    return [sequences[position] for position in range(len(examples))]
