"""A line image: a step is a column of its pixels, with ink high and paper low."""

import statistics
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features.media import MediaFeature, measures, require, row_by_row
from recurra.data.store import Examples
from recurra.errors import InputError
from recurra.limits import MAX_PIXELS, MAX_STEPS
from recurra.media.images import LIGHT, size_of

_HEIGHTS = (16, 40)  # Between them, the images' own is kept.
_ROWS_MEASURED = 1000
_LEAST_CONTRAST = 32.0  # Below it, the grain of blank paper is not stretched into ink.
_LUMA = (0.299, 0.587, 0.114)
_PNG = b"\x89PNG"


class ImageFeature(MediaFeature):
    def __init__(self, height: int) -> None:
        signature = {"image_bytes": tf.TensorSpec([None], tf.string)}
        super().__init__(signature, tf.TensorSpec([height], tf.uint8), {"height": height})
        self.settings = self.state

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        return row_by_row(self._columns, [raw["image_bytes"]], self.step)

    def steps_in(self, given: bytes) -> int:
        width, height = size_of(given)
        if (steps := -(-width * self.size // height)) > MAX_STEPS:
            raise ValueError(
                f"at a height of {self.size} it has {steps:,} columns; the limit is {MAX_STEPS:,}. "
                "Cut it up."
            )
        return steps

    def _columns(self, file: tf.Tensor) -> tf.Tensor:
        is_png = tf.strings.substr(file, 0, len(_PNG)) == _PNG
        height, width = tf.unstack(
            tf.cond(is_png, lambda: _png_size(file), lambda: _jpeg_size(file))
        )
        T = -(-width * self.size // tf.maximum(height, 1))
        fits = (tf.minimum(width, height) > 0) & (width <= MAX_PIXELS // tf.maximum(height, 1))
        rule = (
            f"An image may have {MAX_PIXELS:,} pixels, and be {MAX_STEPS // self.size:,} times as "
            "wide as it is high"
        )
        with require(fits & (T <= MAX_STEPS), rule):
            grey = tf.cond(is_png, lambda: _grey_png(file), lambda: _grey_jpeg(file))
        size = tf.cast(tf.stack([self.size, T]), tf.int32)
        grey = tf.transpose(tf.image.resize(grey[..., None], size, antialias=True)[..., 0])
        darkest, lightest = tf.reduce_min(grey), tf.reduce_max(grey)
        is_light = 2 * tf.reduce_mean(grey) >= darkest + lightest  # Paper covers more than ink.
        ink = tf.where(is_light, lightest - grey, grey - darkest)
        return tf.cast(
            tf.round(255 * ink / tf.maximum(lightest - darkest, _LEAST_CONTRAST)), tf.uint8
        )


def fit(examples: Examples, columns: Columns, earlier: dict[str, Any] | None) -> ImageFeature:
    if earlier and columns.height not in (None, height := earlier["height"]):
        raise InputError(f"training.warm_start: that model has data.height: {height}. Keep it.")
    usual = statistics.median_low(size_of(e.input)[1] for e in examples.at_most(_ROWS_MEASURED))
    own = columns.height or min(max(usual, _HEIGHTS[0]), _HEIGHTS[1])
    return ImageFeature(earlier["height"] if earlier else own)


def describe(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    (name,) = columns.input or []
    return measures(examples, size_of, [f"width of {name}", f"height of {name}"])


def _png_size(file: tf.Tensor) -> tf.Tensor:
    sizes = tf.io.decode_raw(tf.strings.substr(file + bytes(24), 16, 8), tf.int32, False)
    return tf.ensure_shape(tf.cast(sizes[::-1], tf.int64), [2])


def _jpeg_size(file: tf.Tensor) -> tf.Tensor:
    with require(tf.io.is_jpeg(file), "An image must be a PNG or a JPEG"):
        return tf.image.extract_jpeg_shape(file, tf.int64)[:2]


def _grey_png(file: tf.Tensor) -> tf.Tensor:
    """On white where it is transparent, or on black if all the rest is light."""
    # By the header's colour type. Plain grey is by far the cheapest, and what the adapter sends.
    is_grey = tf.strings.substr(file, 25, 1) == b"\0"

    def in_colour() -> tf.Tensor:
        pixels = tf.cast(tf.io.decode_png(file, 4), tf.float32)
        grey, cover = tf.tensordot(pixels[..., :3], _LUMA, 1), pixels[..., 3] / 255
        paper = tf.where(tf.reduce_any((grey < LIGHT) & (cover > 0)), 255.0, 0.0)
        return paper + (grey - paper) * cover

    return tf.cond(
        is_grey, lambda: tf.cast(tf.io.decode_png(file, 1)[..., 0], tf.float32), in_colour
    )


def _grey_jpeg(file: tf.Tensor) -> tf.Tensor:
    pixels = tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")
    return tf.tensordot(tf.cast(pixels, tf.float32), _LUMA, 1)
