"""Folders of large data, named by its content, which jobs share and any of them can make again."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from recurra.storage import flush_to_disk

_LAYOUT = 2  # Of an entry's files.
_LOCK = ".lock"
_SECONDS_KEPT = 7 * 86_400


def key_of(*parts: Any) -> str:
    text = json.dumps(parts, default=to_jsonable_python, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def built(folder: Path, build: Callable[[Path], None]) -> Path:
    """The folder appears whole, by rename. Of two jobs that make it at once, the first counts."""
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            (partial := Path(scratch, folder.name)).mkdir()
            build(partial)
            flush_to_disk(partial)
            try:
                partial.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return folder


class Entry:
    """One input's folder. It is made when first needed, and nothing removes it while this lives."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock: Any = None

    def hold(self) -> Path:
        while not self._lock:
            self.folder.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # It is being removed just now.
                lock = (self.folder / _LOCK).open("a")
                fcntl.flock(lock, fcntl.LOCK_SH)
                os.utime(self.folder / _LOCK)
                self._lock = lock if os.fstat(lock.fileno()).st_nlink else None
            # As new data comes, that of earlier days goes.
            for stale in unused(self.folder.parent, time.time() - _SECONDS_KEPT):
                remove(stale)
        return self.folder


class Cache:
    """`listed` has the `path`, `sha256` and `split` of every file that will be read."""

    def __init__(self, root: Path, listed: Sequence[Mapping[str, str]]) -> None:
        self._root, self._listed = root, listed

    def of(self, split: str) -> "Cache":
        return Cache(self._root, [each for each in self._listed if each["split"] == split])

    def entry(self, files: Sequence[Path], settings: Any) -> Entry:
        """Names count too, as they give a file's format and its records' places and classes."""
        listed = self._listed
        base = os.path.commonpath([Path(each["path"]).parent for each in listed])
        contents = [(os.path.relpath(each["path"], base), each["sha256"]) for each in listed]
        names = [os.path.relpath(file, base) for file in files]
        return Entry(self._root / key_of(version("recurra"), _LAYOUT, contents, names, settings))


class Scratch(Cache):
    """For data that is read once, and too large to hold. It goes with the last use of its entry."""

    def __init__(self) -> None:
        super().__init__(Path(tempfile.gettempdir()), [])

    def entry(self, files: Sequence[Path], settings: Any) -> Entry:
        folder = tempfile.mkdtemp(dir=self._root)
        entry = Entry(Path(folder, "entry"))
        weakref.finalize(entry, shutil.rmtree, folder, ignore_errors=True)
        return entry


def unused(root: Path, since: float) -> Iterator[Path]:
    """The entries that no job has used since then. No job can take one until the next is given."""
    for lock_path in root.glob(f"*/{_LOCK}"):
        with suppress(BlockingIOError, FileNotFoundError), lock_path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if lock_path.stat().st_mtime < since:
                yield lock_path.parent


def remove(entry: Path) -> None:
    """By rename first, so that no job finds half of it."""
    with tempfile.TemporaryDirectory(dir=entry.parent, prefix=".") as bin_:
        shutil.move(entry, bin_)
