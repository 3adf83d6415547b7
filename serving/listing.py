"""Which versions a model has, read again only when its folder changes."""

import os
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from recurra.serving.repository import MANIFEST, Repository

# Two changes within one tick of the file system's clock leave the same time on a folder.
_TICK_NS = 50_000_000


class Version(NamedTuple):
    name: str
    number: int
    # It lasts when a promotion moves the folder, but not when another takes its number.
    identity: tuple[int, ...]


class Listing:
    def __init__(self, repository: Repository, name: str) -> None:
        self._repository, self._name = repository, name
        self._folder = os.fspath(repository.root / name)
        self._read_at, self._changed_at = time.time_ns(), _time_of_change(self._folder)
        self.versions: dict[int, Version] = {}  # Highest first.
        self.released: list[Version] = []
        while not self._read():
            pass

    @cached_property
    def labels(self) -> dict[str, int]:
        return self._repository.labels(self._name)

    @property
    def is_current(self) -> bool:
        is_settled = abs(self._read_at - self._changed_at) > _TICK_NS
        return is_settled and _time_of_change(self._folder) == self._changed_at

    def _read(self) -> bool:
        """False if a version moved meanwhile."""
        paths = self._repository.versions(self._name)
        self.versions, self.released = {}, []
        for number, path in paths.items():
            with suppress(FileNotFoundError):
                written = (_time_of_change(path / file) for file in ("saved_model.pb", MANIFEST))
                version = Version(self._name, number, (*written, path.stat().st_ino))
                self.versions[number] = version
                if os.fspath(path.parent) == self._folder:
                    self.released.append(version)
        return len(self.versions) == len(paths) or paths == self._repository.versions(self._name)


def _time_of_change(path: str | Path) -> int:
    try:
        return os.stat(path).st_mtime_ns  # noqa: PTH116  Every request pays for this.
    except (OSError, ValueError):
        return 0
