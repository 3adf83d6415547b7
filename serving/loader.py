"""Loads versions when they are first asked for, so that a new one answers at once."""

import logging
import threading
from functools import lru_cache
from pathlib import Path

from recurra.errors import NotFoundError, RecurraError
from recurra.serving.repository import Repository
from recurra.serving.servable import Servable

_MAX_LOADED = 16


class Loader:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._slot = lru_cache(_MAX_LOADED)(_Slot)

    def find(self, name: str, version: int | None) -> Servable:
        """The given version, or else the live one, or else the highest below that which loads."""
        versions = self.candidates(name, version)
        failure = None
        for number, path in versions.items():
            loaded = self.load(path)
            if isinstance(loaded, Servable):
                return loaded
            if self.candidates(name, version) != versions:  # It was moved or deleted meanwhile.
                return self.find(name, version)
            failure = failure or RecurraError(f"Version {number} of {name} is broken: {loaded}")
        wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
        raise failure or NotFoundError(f"Servable not found for request: {wanted}")

    def candidates(self, name: str, version: int | None) -> dict[int, Path]:
        """A version that is held back answers only to its own number."""
        if version is None:
            return self.repository.released(name)
        return {n: path for n, path in self.repository.versions(name).items() if n == version}

    def load(self, path: Path) -> Servable | str:
        """The version at `path`, or why it cannot be loaded."""
        try:
            # A version that was deleted and trained again has the same path.
            return self._slot(path, path.stat().st_ctime_ns).get()
        except FileNotFoundError as error:
            return str(error)


class _Slot:
    """Lets the requests that arrive during a load share it."""

    def __init__(self, path: Path, _changed_at: int) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._loaded: Servable | None = None
        self._logged = False

    def get(self) -> Servable | str:
        with self._lock:
            try:
                self._loaded = self._loaded or Servable(self._path)
            except Exception as error:  # A damaged export raises errors of many kinds.
                if not self._logged:
                    logging.exception("Cannot load %s", self._path)
                self._logged = True
                return str(error)
            return self._loaded
