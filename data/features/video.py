"""Video: a step is a frame's pixels, or what a frozen model makes of them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features.media import MediaFeature, masked, measures, with_length
from recurra.data.store import Examples
from recurra.errors import InputError


class VideoFeature(MediaFeature):
    def __init__(self, side: int, frame_model: Path | None) -> None:
        self.side = side
        self._frozen: Any = _loaded(frame_model, side) if frame_model else None
        self.has_pixels = not frame_model
        step = tf.TensorSpec([side * side * 3], tf.uint8)
        if self._frozen:
            step = tf.TensorSpec([self._frozen.output_shape[-1]], tf.float32)
        digest = frame_model and hashlib.sha256(frame_model.read_bytes()).hexdigest()
        signature = with_length("frames", [side, side, 3], tf.uint8)
        super().__init__(signature, step, {"frame_model": digest})

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        B, T, S = tf.shape(raw["frames"])[0], tf.shape(raw["frames"])[1], self.side
        steps, mask = masked(tf.reshape(raw["frames"], [B, T, S * S * 3]), raw["length"])
        if self.has_pixels:
            return steps, mask
        frames = tf.cast(tf.reshape(steps[mask], [-1, S, S, 3]), tf.float32)
        found = tf.cast(self._frozen(frames, training=False), tf.float32)
        vectors = tf.reduce_mean(found, axis=list(range(1, found.shape.rank - 1)))
        shape = tf.concat([tf.shape(mask, tf.int64), [self.size]], axis=0)
        steps = tf.scatter_nd(tf.where(mask), vectors, shape)
        return tf.ensure_shape(steps, [None, None, self.size]), mask


def fit(
    examples: Examples,
    columns: Columns,
    earlier: dict[str, Any] | None,
    frame_model: Path | None = None,
) -> VideoFeature:
    feature = VideoFeature(examples[0].input.shape[1], frame_model)
    if earlier and earlier["frame_model"] != feature.state["frame_model"]:
        raise InputError("training.warm_start: that model has another data.frame_model. Keep it.")
    return feature


def describe(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    (name,) = columns.input or []
    names = [f"frames of {name}", f"brightness of {name}"]
    return measures(examples, lambda frames: (len(frames), np.mean(frames)), names)


def _loaded(path: Path, side: int) -> Any:
    try:
        if path.suffix != ".keras":  # Older formats can hold code.
            raise ValueError("it does not end in .keras")
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
        given, found = model.input_shape, model.output_shape
    except Exception as error:  # A damaged file raises errors of many kinds.
        raise InputError(
            f"data.frame_model: cannot load {path.name} ({str(error)[:200]}). Save a functional "
            "model of stock Keras layers, without Lambda, as a .keras file."
        ) from None
    is_plain = isinstance(given, tuple) and isinstance(found, tuple) and found[-1]
    if not is_plain or len(given) != 4 or given[3] != 3 or {*given[1:3]} - {None, side}:
        raise InputError(
            f"data.frame_model takes {given}, but frames are {(None, side, side, 3)}. It needs one "
            "input and one output. Set data.height to the side of its square input."
        )
    return model
