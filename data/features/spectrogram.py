"""Log-mel frames of a sound at any rate, and a sound from such frames.

Nothing is resampled. Windows are as long in seconds, and bands lie at the same frequencies, at
every rate, and a band holds the mean power density in it.
"""

import math

import numpy as np
import tensorflow as tf

from recurra.data.features.media import require
from recurra.limits import MAX_SOUND_SAMPLES, MAX_SOUND_SECONDS, SAMPLE_RATES

FRAMES_A_SECOND = 100
FULLEST_RATE = 16_000  # What lies above its range says little more of speech.

_WINDOWS_A_SECOND = 40
_LOWEST_HERTZ = 20.0
_SHARE_OF_RANGE = 0.95  # Resamplers and codecs cut what lies just below half the rate.
_FLOOR = 1e-10  # Of the power, and over the noise of rounding to 16 bits.
_MOMENTUM = 0.9
_ROUNDS = 40


def frames_in(samples: int, rate: int) -> int:
    return -(-samples * FRAMES_A_SECOND // rate)


class Spectrogram:
    def __init__(self, rate: int, bands: int) -> None:
        """It covers the frequencies that a sound has at `rate`."""
        self.rate = rate
        low, high = np.log1p(np.array([_LOWEST_HERTZ, _SHARE_OF_RANGE * rate / 2]) / 700)
        self._edges = 700 * np.expm1(np.linspace(low, high, bands + 2), dtype=np.float32)

    def of_wav(self, wav: tf.Tensor) -> tf.Tensor:
        """[frames, bands]. Channels are averaged."""
        with require(
            tf.strings.length(wav) <= 2 * MAX_SOUND_SAMPLES + 4096, "The WAV is too large"
        ):
            channels, rate = tf.audio.decode_wav(wav)
        return self.of_samples(tf.reduce_mean(channels, axis=1), rate)

    def of_samples(self, samples: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        rate, count = tf.cast(rate, tf.int64), tf.size(samples, tf.int64)
        fits = (rate >= self.rate) & (rate <= SAMPLE_RATES[1]) & (count <= MAX_SOUND_SECONDS * rate)
        rule = (
            f"The model needs a sound of up to {MAX_SOUND_SECONDS} s that was recorded at "
            f"{self.rate:,} to {SAMPLE_RATES[1]:,} Hz, as a lower rate lacks frequencies it reads"
        )
        with require(fits & (count <= MAX_SOUND_SAMPLES), rule):
            rate = tf.identity(rate)
        W, T = rate // _WINDOWS_A_SECOND, -(-count * FRAMES_A_SECOND // rate)
        starts = (2 * tf.range(T) + 1) * rate // (2 * FRAMES_A_SECOND)
        places = starts[:, None] + tf.range(W)
        frames = tf.gather(tf.pad(samples, [[W // 2, W]]), places)
        frames -= tf.reduce_mean(frames, axis=1, keepdims=True)  # Of a microphone's offset.
        window = tf.sin(np.pi * tf.cast(tf.range(W), tf.float32) / tf.cast(W, tf.float32)) ** 2
        N = _fft_size(W)
        spectrum = tf.signal.rfft(frames * (window / tf.reduce_sum(window)), [N])
        power = tf.math.real(spectrum) ** 2 + tf.math.imag(spectrum) ** 2
        weights = self._triangles(rate, N)
        return tf.math.log(power @ (weights / tf.reduce_sum(weights, axis=0)) + _FLOOR)

    def to_samples(self, frames: tf.Tensor) -> tf.Tensor:
        """At its own rate, with phases found by fast Griffin-Lim (Perraudin et al. 2013)."""
        W, hop = self.rate // _WINDOWS_A_SECOND, self.rate // FRAMES_A_SECOND
        N = 1 << math.ceil(math.log2(1.25 * W))
        power = (tf.exp(frames) - _FLOOR) @ tf.transpose(self._triangles(self.rate, N))
        sizes = tf.complex(W / 2 * tf.sqrt(tf.maximum(power, 0.0)), 0.0)
        inverse_window = tf.signal.inverse_stft_window_fn(hop)

        def sound_with(spectrum: tf.Tensor) -> tf.Tensor:
            phases = spectrum / tf.complex(tf.abs(spectrum) + 1e-20, 0.0)
            return tf.signal.inverse_stft(sizes * phases, W, hop, N, inverse_window)

        def improve(ahead: tf.Tensor, last: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            found = tf.ensure_shape(tf.signal.stft(sound_with(ahead), W, hop, N), last.shape)
            return found + _MOMENTUM * (found - last), found

        angles = tf.random.stateless_uniform(tf.shape(sizes), [0, 0], 0, 2 * np.pi)
        first = tf.ensure_shape(tf.exp(tf.complex(0.0, angles)), [None, N // 2 + 1])
        state = first, tf.zeros_like(first)
        _, last = tf.while_loop(lambda *_: True, improve, state, maximum_iterations=_ROUNDS)
        return sound_with(last)[(W - hop) // 2 :][: hop * tf.shape(frames)[0]]

    def _triangles(self, rate: tf.Tensor | int, N: tf.Tensor | int) -> tf.Tensor:
        """[bins, bands], which add up to 1 in each bin between the first band and the last."""
        hertz = tf.cast(tf.range(N // 2 + 1), tf.float32)[:, None] * tf.cast(rate, tf.float32)
        hertz /= tf.cast(N, tf.float32)
        low, middle, high = self._edges[:-2], self._edges[1:-1], self._edges[2:]
        return tf.nn.relu(
            tf.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
        )


def _fft_size(window: tf.Tensor) -> tf.Tensor:
    """With room to spare, so that the narrowest band has a bin."""
    sizes = tf.constant([1 << power for power in range(16)], tf.int64)
    return tf.cast(tf.reduce_min(tf.where(4 * sizes >= 5 * window, sizes, 1 << 16)), tf.int32)
