"""Encodes examples for training by the very ops that encode a request to the served model."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.data import features
from recurra.data.examples import Example
from recurra.data.features import Feature, text
from recurra.data.features.media import MediaFeature
from recurra.data.features.static import without_static
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.job import Job, ReadingOptions
from recurra.serving import adapter
from recurra.serving.servable import spec_of
from recurra.serving.tensors import Arrays

_STEPS_AT_ONCE = 1 << 17


def fit_feature(job: Job, splits: Splits, earlier: dict[str, Any] | None) -> Feature:
    """For a task that takes any kind of input."""
    data, kind = job.data, splits.columns.kind
    assert isinstance(data, ReadingOptions)
    if (frame_model := data.paths().get("frame_model", [])) and kind != "video":
        raise InputError(f"data.frame_model is for video, but the input is {kind}. Drop it.")
    if kind == "text":
        return text.fit(splits.train.sample, splits.columns, earlier, data.spelling, *data.vectors)
    if data.vectors:
        raise InputError(f"data.vectors is for words, but the input is {kind}. Drop it.")
    if kind == "numbers":
        return features.fit_feature(splits.train.sample, splits.columns, earlier)
    fit = features.kind_module(splits.columns).fit
    feature = fit(splits.train, splits.columns, earlier, *frame_model)
    for example in chain(*splits.by_name().values()):
        steps_in(example, feature)  # So that no test record fails after all the training.
    return feature


def steps_in(example: Example, feature: Feature) -> int:
    """Of any input but text."""
    sequence = without_static(feature)
    if not isinstance(sequence, MediaFeature):
        return len(example.input)
    try:
        return sequence.steps_in(example.input)
    except ValueError as error:
        raise InputError(f"{example.place}: {error}") from None


def encode(examples: Sequence[Example], feature: Feature) -> list[np.ndarray]:
    specs = {name: spec_of(spec.dtype, spec.shape) for name, spec in feature.signature.items()}
    encoded: Any = feature.encode
    if isinstance(without_static(feature), MediaFeature):
        encoded = _traced(encoded, tuple(feature.signature.items()))
    return encode_with(specs, lambda raw: _as_arrays(*encoded(raw)), examples)


@lru_cache(1)
def _traced(encode: Any, signature: tuple[tuple[str, tf.TensorSpec], ...]) -> Any:
    """Its ops run once for each file, where Python would take most of the time."""
    return tf.function(encode, [dict(signature)], autograph=False)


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
