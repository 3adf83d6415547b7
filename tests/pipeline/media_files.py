"""Small sounds, pictures, clips and tunes, written by other libraries than those under test."""

import base64
import io

import av
import mido
import numpy as np
from PIL import Image
from scipy.io import wavfile

HERTZ = {"low": 400, "mid": 1100, "high": 2600}


def b64(content):
    content = content if isinstance(content, bytes) else content.read_bytes()
    return {"b64": base64.b64encode(content).decode()}


def beeps(words, rate=8000, seed=0):
    """A tone for each word, with pauses. The same seed gives the same sound at any rate."""
    rng, t = np.random.default_rng(seed), np.arange(round(rate * (0.1 + 0.25 * len(words)))) / rate
    samples = sum(0.002 * np.sin(2 * np.pi * f * t + f) for f in rng.uniform(50, 3700, 150))
    for number, word in enumerate(words):
        since = t - 0.05 - 0.25 * number - rng.uniform(0, 0.05)
        swell = np.sin(np.pi * np.clip(since / 0.15, 0, 1)) ** 2
        samples = samples + rng.uniform(0.2, 0.5) * swell * np.sin(2 * np.pi * HERTZ[word] * t)
    return samples


def wav(samples, rate=8000):
    wavfile.write(file := io.BytesIO(), rate, np.rint(samples * 32768).astype(np.int16))
    return file.getvalue()


def strokes(letters, seed=0):
    """Ink on white, 16 pixels high: T at the top, B at the bottom, and I all the way."""
    rng, rows = (
        np.random.default_rng(seed),
        {"T": slice(1, 6), "B": slice(10, 15), "I": slice(1, 15)},
    )
    pixels = np.full((16, 12 * len(letters) + 4), 255, np.uint8)
    for number, letter in enumerate(letters):
        left = 12 * number + rng.integers(2, 6)
        pixels[rows[letter], left : left + rng.integers(3, 6)] = 0
    return pixels


def picture(pixels, kind="PNG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def mp4(frames, **options):
    with av.open(file := io.BytesIO(), "w", "mp4", options) as video:
        stream = video.add_stream("h264", rate=10, width=frames.shape[2], height=frames.shape[1])
        for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
            video.mux(stream.encode(frame))
    return file.getvalue()


def midi(*tracks, ticks=96):
    """A track has (pitch, first beat, last beat), and may have a channel after them."""
    song = mido.MidiFile(ticks_per_beat=ticks)
    for notes in tracks:
        events = [(n[1 + end], -end, n[0], (*n, 0)[3]) for n in notes for end in (0, 1)]
        track, now = song.add_track(), 0
        for beat, is_end, note, channel in sorted(events):
            time, now = round(beat * ticks) - now, round(beat * ticks)
            options = {"note": note, "channel": channel, "velocity": 0 if is_end else 80}
            track.append(mido.Message("note_on", time=time, **options))
    song.save(file=(file := io.BytesIO()))
    return file.getvalue()
