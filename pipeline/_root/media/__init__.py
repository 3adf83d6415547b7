"""Sound, images, video and music as people save them, decoded alike for training and serving.

A decoder takes a file's path or its bytes. It raises ValueError with a cause and a remedy, and
checks the limits before it decodes.
"""

import importlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO

from recurra.errors import RecurraError

Source = bytes | Path

SUFFIXES = {
    "sound": (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff"),
    "image": (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"),
    "video": (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"),
    "roll": (".mid", ".midi"),
}
# Known, so that they are refused, and neither skipped as litter nor read as text.
_UNREAD = {
    "sound": (".m4a", ".aac", ".wma", ".amr", ".sph", ".caf", ".aifc", ".ra"),
    "image": (".gif", ".heic", ".jp2", ".pgm", ".pbm", ".ppm", ".avif", ".jfif"),
    "video": (".mpg", ".mpeg", ".wmv", ".flv", ".3gp", ".ogv", ".mts"),
    "roll": (".kar", ".rmi"),
}
_KINDS = {suffix: kind for kind in SUFFIXES for suffix in SUFFIXES[kind] + _UNREAD[kind]}


def kind_named(name: object) -> str | None:
    """By its ending, if it is the name of a media file."""
    if not isinstance(name, str | Path) or "://" in str(name):
        return None
    _, dot, ending = str(name).strip().rpartition(".")
    return _KINDS.get(dot + ending.lower())


def library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise RecurraError(
            f"This needs {name}. Install it with `pip install '.[media]'` in Recurra's folder."
        ) from None


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    if isinstance(source, Path) and not source.is_file():
        raise ValueError("there is no such file. Check the path.")
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    except OSError as error:
        raise ValueError(f"it cannot be opened: {error.strerror}.") from None
    with file:
        yield file


@contextmanager
def decoding(formats: str) -> Iterator[None]:
    """Around a library's calls, as a damaged file raises errors of many kinds."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "error_string", None) or getattr(error, "strerror", None) or error
        detail = f" ({text})" if (text := str(cause).rstrip(".")[:100]) and "<" not in text else ""
        raise ValueError(
            f"it is damaged, or is not {formats}{detail}. Save it again as such."
        ) from None
