"""Encodes examples for training by the very ops that encode a request to the served model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.data import features
from recurra.data.examples import Example
from recurra.data.features import Feature, text
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.job import Job, ReadingOptions
from recurra.serving import adapter
from recurra.serving.servable import spec_of
from recurra.serving.tensors import Arrays

_STEPS_AT_ONCE = 1 << 17


def fit_feature(job: Job, splits: Splits, earlier: dict[str, Any] | None) -> Feature:
    """For a task that takes any kind of input."""
    data, sample = job.data, splits.train.sample
    assert isinstance(data, ReadingOptions)
    if splits.columns.kind == "text":
        return text.fit(sample, splits.columns, earlier, data.spelling, *data.vectors)
    if data.vectors:
        raise InputError("data.vectors is for words, but the input is numbers. Drop it.")
    return features.fit_feature(sample, splits.columns, earlier)


def encode(examples: Sequence[Example], feature: Feature) -> list[np.ndarray]:
    specs = {name: spec_of(spec.dtype, spec.shape) for name, spec in feature.signature.items()}
    return encode_with(specs, lambda raw: _as_arrays(*feature.encode(raw)), examples)


def encode_with(
    specs: adapter.Specs, run: Callable[[Arrays], Arrays], examples: Sequence[Example]
) -> list[np.ndarray]:
    """`run` gives the `steps` and `mask` of a batch of raw inputs."""
    sequences: list[Any] = [None] * len(examples)
    rows = [example.instance(specs) for example in examples]  # Checked as they were read.
    for positions, raw in adapter.chunks(rows, specs, _STEPS_AT_ONCE):
        encoded = run(raw)
        steps, ends = encoded["steps"][encoded["mask"]], encoded["mask"].sum(1).cumsum().tolist()
        for position, start, end in zip(positions, [0, *ends], ends, strict=False):
            sequences[position] = steps[start:end]
    return sequences


def _as_arrays(steps: tf.Tensor, mask: tf.Tensor) -> Arrays:
    return {"steps": steps.numpy(), "mask": mask.numpy()}
