"""Sound of any format as mono 16-bit WAV at its own rate, which TensorFlow can decode."""

import io
import re
import wave

import numpy as np

from recurra.limits import MAX_SOUND_SAMPLES, MAX_SOUND_SECONDS, SAMPLE_RATES
from recurra.media import Source, decoding, library, opened

LOUDEST = 2.0  # Full scale is 1, which lossy codecs overshoot.

_FORMATS = "WAV, FLAC, OGG or MP3"
_FULL_SCALE = 32_768
# A writer that cannot seek leaves a size of about 2 or 4 GiB, which is no promise.
_CUT_SHORT = re.compile(
    r"^\s*(?:data|SSND) : \d{1,9} \(should be|Junk after the last page", re.MULTILINE
)


def to_wav(source: Source) -> bytes:
    soundfile = library("soundfile")
    with opened(source) as file:
        with decoding(_FORMATS):
            sound = soundfile.SoundFile(file)
        with sound:
            check_size(sound.frames, sound.samplerate, sound.channels)
            with decoding(_FORMATS):
                samples = sound.read(dtype="float32", always_2d=True)
            is_exact = sound.format != "MP3"  # Its header may only estimate the length.
            if _CUT_SHORT.search(sound.extra_info) or (is_exact and len(samples) < sound.frames):
                raise ValueError("it is cut short. Copy it again.")
    if not len(samples):
        raise ValueError("it has no samples. Replace it.")
    check_scale(samples)
    return wav_of(samples.mean(axis=1), sound.samplerate)


def check_size(samples: int, rate: int, channels: int = 1) -> None:
    least, most = SAMPLE_RATES
    if not least <= rate <= most:
        raise ValueError(f"its rate is {rate:,} Hz. Resample it to {least:,} to {most:,} Hz.")
    if samples >= 1 << 62:
        raise ValueError("it does not say how long it is, and may be cut short. Save it again.")
    if samples > MAX_SOUND_SECONDS * rate or samples * channels > MAX_SOUND_SAMPLES:
        raise ValueError(
            f"it lasts {samples / rate:,.0f} s with {samples * channels:,} samples; the limits are "
            f"{MAX_SOUND_SECONDS} s and {MAX_SOUND_SAMPLES:,}. Cut it up."
        )


def check_scale(samples: np.ndarray) -> None:
    if not np.abs(samples).max(initial=0) <= LOUDEST:
        raise ValueError("its samples are not all from -1 to 1. Divide them by the full scale.")


def wav_of(samples: np.ndarray, rate: int) -> bytes:
    whole = np.clip(np.rint(samples * _FULL_SCALE), -_FULL_SCALE, _FULL_SCALE - 1)
    with wave.open(file := io.BytesIO(), "wb") as wav:
        wav.setparams((1, 2, rate, 0, "NONE", ""))
        wav.writeframes(whole.astype(np.int16).tobytes())
    return file.getvalue()


def samples_of(wav: bytes) -> tuple[np.ndarray, int]:
    """And the rate, of what `to_wav` gave."""
    with wave.open(io.BytesIO(wav)) as file:
        whole = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        return whole / np.float32(_FULL_SCALE), file.getframerate()


def size_of(wav: bytes) -> tuple[int, int]:
    """How many samples, and their rate."""
    with wave.open(io.BytesIO(wav)) as file:
        return file.getnframes(), file.getframerate()
