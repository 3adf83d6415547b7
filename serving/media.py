"""Media as people send them, made into what a signature takes. Its inputs' names say which."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from recurra.errors import excerpt
from recurra.limits import MAX_FRAMES
from recurra.media import Source, images, kind_named, music, sound, video
from recurra.serving.tensors import Spec, as_bytes, is_base64

_FILES = {"sound_bytes": sound.to_wav, "image_bytes": images.to_png}
_RANKS = {"samples": 2, "roll": 3, "frames": 5}  # Each comes with its `length`.
_USUAL_RATE = 16_000
_VALUES_A_STEP = 128  # About what costs as much as a step of text or numbers.
_COLUMNS_A_SQUARE = 64


def media_input(specs: Mapping[str, Spec]) -> str | None:
    if "values" in specs:  # A forecaster's other inputs have any names.
        return None
    for name, spec in specs.items():
        is_text = spec.dtype.kind == "O"
        if name in _FILES if is_text else _RANKS.get(name) == len(spec.shape):
            return name
    return None


def read(given: dict[str, Any], name: str, spec: Spec) -> dict[str, Any]:
    """The checked inputs that stand for the medium `name`."""
    try:
        if name in _FILES:
            return {name: _FILES[name](_source(given[name]))}
        steps = _steps(given[name], name, spec)
        length: Any = given.get("length", len(steps))
        if not _is_whole(length) or not 0 <= length <= len(steps):
            raise ValueError(f"length is {excerpt(length)}, but it has {len(steps):,} steps.")
        if name == "samples":
            rate = given["rate"]
            sound.check_size(len(steps), int(rate) if _is_whole(rate) else 0)
            sound.check_scale(steps[:length])
        return {name: steps[:length], "length": np.array(int(length))}
    except ValueError as error:
        is_a_name = isinstance(given[name], str) and kind_named(given[name])
        cause = "send the file's content, or from Python its Path." if is_a_name else error
        raise ValueError(f"{name}: {cause}") from None


def steps_in(name: str, value: Any) -> int:
    """About how many, to bound a batch."""
    if name == "image_bytes":
        width, height = images.size_of(value)
        return _COLUMNS_A_SQUARE * width // height
    return len(value) if name == "roll" else getattr(value, "size", len(value)) // _VALUES_A_STEP


def as_samples(instance: dict[str, Any]) -> dict[str, Any]:
    """An instance with a sound file, for the signature that takes none."""
    samples, rate = sound.samples_of(sound.to_wav(_source(instance["sound_bytes"])))
    others = {name: value for name, value in instance.items() if name != "sound_bytes"}
    return others | {"samples": samples, "rate": rate}


def blank_media(specs: Mapping[str, Spec]) -> dict[str, np.ndarray]:
    """Those inputs for which not just any value will do."""
    match media_input(specs):
        case "sound_bytes":
            return {"sound_bytes": np.array([sound.wav_of(np.zeros(1), _USUAL_RATE)], object)}
        case "image_bytes":
            return {"image_bytes": np.array([images.png_of(Image.new("L", (1, 1)))], object)}
        case "samples":
            return {"rate": np.array([_USUAL_RATE], np.int32)}
    return {}


def _is_whole(value: Any) -> bool:
    return np.ndim(value) == 0 and np.asarray(value).dtype.kind in "iu"


def _is_a_file(value: Any) -> bool:
    return isinstance(value, bytes | str | PathLike) or is_base64(value)


def _source(value: Any) -> Source:
    """Only Python can give a path: a string of a request is always the content itself."""
    if not _is_a_file(value):
        raise ValueError(f'expected a file as {{"b64": ...}}, got {excerpt(value)}.')
    if isinstance(value, PathLike):
        return Path(value)
    return value if isinstance(value, bytes) else as_bytes(value)


def _steps(value: Any, name: str, spec: Spec) -> np.ndarray:
    if name == "roll":
        return music.from_midi(_source(value)) if _is_a_file(value) else music.from_steps(value)
    if name == "samples":
        return _numbers(value, 1, "[samples]").astype(np.float32)
    side = spec.shape[2] or 0
    if _is_a_file(value):
        return video.to_frames(_source(value), side)
    frames = _numbers(value, 4, "[steps, height, width, 3]")
    is_in_bytes = frames.dtype == np.uint8 or (
        not (frames % 1).any() and ((frames >= 0) & (frames < 256)).all()
    )
    if not is_in_bytes or frames.shape[3] != 3 or not 0 < len(frames) <= MAX_FRAMES:
        raise ValueError(f"expected 1 to {MAX_FRAMES:,} RGB frames of whole numbers from 0 to 255.")
    frames = frames.astype(np.uint8, copy=False)
    is_sized = frames.shape[1:3] == (side, side)
    return frames if is_sized else video.resized(map(Image.fromarray, frames), side)


def _numbers(value: Any, rank: int, shape: str) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "iuf" or array.ndim != rank:
        raise ValueError(f"expected numbers of shape {shape}, got {excerpt(value)}.")
    return array
