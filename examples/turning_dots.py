"""Video: `classify` tells which way a dot goes round, which only the order of the frames shows.

Each clip is one whole turn, so a clip of either class is one of the other played backwards.
"""

import tempfile
from pathlib import Path

import av
import numpy as np

import recurra

SIDE = 64
CLASSES = {"clockwise": 1, "anticlockwise": -1}


def clip(direction: int, rng: np.random.Generator) -> np.ndarray:
    """Of any length, place, size and colours."""
    angles = rng.uniform(0, 7) + direction * np.linspace(0, 2 * np.pi, rng.integers(8, 15), False)
    path = complex(*rng.uniform(26, 38, 2)) + rng.uniform(12, 18) * np.exp(1j * angles)
    pixels = np.arange(SIDE) + 1j * np.arange(SIDE)[:, None]
    is_dot = np.abs(pixels - path[:, None, None]) < rng.uniform(5, 8)
    frames = np.where(is_dot[..., None], rng.uniform(140, 240, 3), rng.uniform(10, 90, 3))
    return np.uint8(frames + rng.uniform(-10, 10, frames.shape))


def write_video(path: Path, frames: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", rate=10, width=frames.shape[2], height=frames.shape[1])
        for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
            file.mux(stream.encode(frame))


def write_clips(folder: Path, count: int, is_shuffled: bool = False) -> Path:
    rng, shuffler = np.random.default_rng(count), np.random.default_rng(0)
    for number, (name, direction) in enumerate(list(CLASSES.items()) * (count // 2)):
        frames = clip(direction, rng)
        frames = shuffler.permutation(frames) if is_shuffled else frames
        write_video(folder / name / f"{number}.mp4", frames)
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        train, test = write_clips(Path(scratch, "train"), 400), Path(scratch, "test")
        recurra.train({"name": "turning-dots", "task": "classify", "data": {"train": train}})
        model = recurra.load("turning-dots")
        for name, is_shuffled in {"in order": False, "shuffled": True}.items():
            scores = model.evaluate(write_clips(test / name, 300, is_shuffled))
            print(f"With the frames {name}, {scores['accuracy']:.1%} of 300 new clips are right.")
