"""A video file or a folder of images, as square RGB frames [steps, side, side, 3] of uint8."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from recurra.limits import MAX_FRAMES, MAX_PIXELS, MAX_VIDEO_PIXELS
from recurra.media import Source, decoding, images, kind_named, library, opened

_FORMATS = "MP4, MOV, MKV, WebM or AVI"
# Other containers, such as playlists, would have FFmpeg open the files and addresses they name.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi", "max_pixels": str(MAX_PIXELS)}


def to_frames(source: Source, side: int) -> np.ndarray:
    if isinstance(source, Path) and source.is_dir():
        _check_size(len(files := frame_files(source)))
        return resized(map(_frame_in, files), side)
    return resized(_decoded(source), side)


def frame_files(folder: Path) -> list[Path]:
    """In the order of their numbers, so that 10.png follows 9.png."""
    files = (f for f in folder.iterdir() if kind_named(f) == "image" and f.name[0] != ".")
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(30), f.name.lower()))


def resized(pictures: Iterable[Image.Image], side: int) -> np.ndarray:
    frames = [np.asarray(each.resize((side, side), Image.Resampling.BILINEAR)) for each in pictures]
    if not frames:
        raise ValueError("it has no frames. Replace it.")
    return np.stack(frames)


def _frame_in(file: Path) -> Image.Image:
    try:
        return images.shown(file, "RGB")
    except ValueError as error:
        raise ValueError(f"{file.name}: {error}") from None


def _check_size(frames: int, width: int = 1, height: int = 1) -> None:
    images.check_size(width, height)
    if frames > MAX_FRAMES or frames * width * height > MAX_VIDEO_PIXELS:
        raise ValueError(
            f"it is over the limit of {MAX_FRAMES:,} frames or {MAX_VIDEO_PIXELS:,} pixels in all. "
            "Cut it up, or scale it down."
        )


def _decoded(source: Source) -> Iterator[Image.Image]:
    av = library("av")
    with opened(source) as file:
        with decoding(_FORMATS):
            container = av.open(file, options=_CONTAINERS)
        with container:
            if not container.streams.video or not container.streams.video[0].codec_context:
                raise ValueError("it has no pictures that FFmpeg can decode. Save it as H.264.")
            stream = container.streams.video[0]
            _check_size(stream.frames, stream.width, stream.height)
            if _is_cut_short(stream, container.size):
                raise ValueError("it is cut short. Copy it again.")
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
            frames, count = container.decode(stream), 0
            while True:
                with decoding(_FORMATS):
                    if (frame := next(frames, None)) is None:
                        return
                    picture = frame.to_image().rotate(frame.rotation, expand=True)
                _check_size(count := count + 1, *picture.size)  # Not every header counts them.
                yield picture


def _is_cut_short(stream: Any, size: int) -> bool:
    return any(entry.pos + entry.size > size for entry in stream.index_entries)
