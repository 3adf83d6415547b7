"""Sound: a step is a standardised log-mel frame."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features.media import MediaFeature, measures, require, row_by_row, with_length
from recurra.data.features.spectrogram import FULLEST_RATE, Spectrogram, frames_in
from recurra.data.store import Examples
from recurra.media.sound import LOUDEST, samples_of, size_of

_BANDS = 40
_ROWS_FOR_SCALES = 300
_RATE_STEP = 200  # So that windows and hops are whole samples, where a sound is made.


class SoundFeature(MediaFeature):
    """It takes `sound_bytes`, or else the inputs of `samples_signature`."""

    def __init__(self, state: dict[str, Any]) -> None:
        step = tf.TensorSpec([len(state["mean"])], tf.float32)
        super().__init__({"sound_bytes": tf.TensorSpec([None], tf.string)}, step, state)
        self.samples_signature = with_length("samples", [], tf.float32) | {
            "rate": tf.TensorSpec([None], tf.int32)
        }
        self.spectrogram = Spectrogram(state["rate"], self.size)
        self.mean, self.scale = np.float32(state["mean"]), np.float32(state["scale"])
        self._traced = tf.function(self._of_wav, [tf.TensorSpec([], tf.string)], autograph=False)

    @classmethod
    def fit(cls, examples: Examples, sound_of: Callable[[Example], bytes], bands: int) -> Self:
        """To the frequencies that all the sounds have."""
        rate = min(FULLEST_RATE, *(size_of(sound_of(example))[1] for example in examples))
        plain = cls({"rate": rate - rate % _RATE_STEP, "mean": [0] * bands, "scale": 1})
        frames = np.concatenate(plain.frames([*map(sound_of, examples.at_most(_ROWS_FOR_SCALES))]))
        mean = frames.mean(axis=0)
        # One scale for all bands, so that a change of loudness moves them alike.
        return cls(
            plain.state | {"mean": mean.tolist(), "scale": float((frames - mean).std()) or 1}
        )

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        if "samples" not in raw:
            return row_by_row(self._of_wav, [raw["sound_bytes"]], self.step)
        return row_by_row(self._of_samples, [raw[k] for k in self.samples_signature], self.step)

    def steps_in(self, given: bytes) -> int:
        samples, rate = size_of(given)
        if rate < self.spectrogram.rate:
            raise ValueError(
                f"its rate is {rate:,} Hz, so it lacks frequencies that the model reads. Record it "
                f"at {self.spectrogram.rate:,} Hz or more, or train on some sounds like it."
            )
        return frames_in(samples, rate)

    def frames(self, sounds: Sequence[bytes]) -> list[np.ndarray]:
        return [self._traced(wav).numpy() for wav in sounds]

    def _of_wav(self, wav: tf.Tensor) -> tf.Tensor:
        return (self.spectrogram.of_wav(wav) - self.mean) / self.scale

    def _of_samples(self, samples: tf.Tensor, length: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        own = samples[:length]
        fits = (tf.size(own) == length) & tf.reduce_all(tf.abs(own) <= LOUDEST)
        with require(fits, "samples must be from -1 to 1, and length at most their number"):
            return (self.spectrogram.of_samples(tf.identity(own), rate) - self.mean) / self.scale


def fit(examples: Examples, columns: Columns, earlier: dict[str, Any] | None) -> SoundFeature:
    if earlier:
        return SoundFeature(earlier)
    return SoundFeature.fit(examples, lambda example: example.input, _BANDS)


def describe(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    (name,) = columns.input or []
    return measures(examples, _seconds_and_loudness, [f"seconds of {name}", f"dB of {name}"])


def describe_targets(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    as_inputs = [replace(example, input=example.target) for example in examples]
    return describe(as_inputs, columns.model_copy(update={"input": columns.target_names()}))


def _seconds_and_loudness(wav: bytes) -> tuple[float, float]:
    samples, rate = samples_of(wav)
    return len(samples) / rate, 10 * np.log10(samples.var() + 1e-10)
