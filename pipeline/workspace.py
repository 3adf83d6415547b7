"""A job's folder: its log, its checkpoints, and what a later try must know of the earlier ones."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recurra.pipeline.home import Home
from recurra.serving.repository import Repository, find_manifest
from recurra.storage import read_record, write_record

_FOREGROUND = "train"
_OPEN_RUNS = ".open"


def new_job_id() -> str:
    return secrets.token_hex(6)


class Workspace:
    def __init__(self, home: Home, job_id: str) -> None:
        self.home = home
        self.id = job_id
        self.folder = home.jobs / job_id
        self.log = self.folder / "log.txt"
        self.scratch = self.folder / "scratch"  # Of no use once the job has succeeded.
        self.checkpoint = self.scratch / "checkpoint.npz"
        self.is_foreground = job_id.startswith(_FOREGROUND)
        # Held by whatever process works on the job, and freed however that process ends.
        self.lock = FileLock(self.folder / ".lock")
        self._open_mark = home.jobs / _OPEN_RUNS / job_id

    @classmethod
    def all(cls, home: Home) -> list["Workspace"]:
        return [cls(home, folder.name) for folder in home.jobs.glob("[!.]*")]

    @classmethod
    def abandoned(cls, home: Home) -> list["Workspace"]:
        """Those with an MLflow run still open, and no process at work."""
        marked = (cls(home, mark.name) for mark in home.jobs.glob(f"{_OPEN_RUNS}/[!.]*"))
        return [workspace for workspace in marked if workspace.is_idle]

    @classmethod
    @contextmanager
    def in_foreground(cls, home: Home, identity: Any) -> Iterator["Workspace"]:
        """Locked. That of an unfinished job with this very `identity`, or else a new one."""
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        prefix = f"{_FOREGROUND}-{digest[:16]}-"
        earlier = (cls(home, folder.name) for folder in home.jobs.glob(f"{prefix}*"))
        workspace = next(filter(cls._take_over, earlier), None)
        if workspace is None:
            workspace = cls(home, prefix + new_job_id())
            workspace.lock.acquire()
        try:
            yield workspace
        finally:
            if not workspace.has_checkpoints and not workspace.open_name:
                shutil.rmtree(workspace.folder)
            workspace.lock.release()

    @contextmanager
    def if_idle(self) -> Iterator[bool]:
        """Says whether no process works on the job. If so, none can until the block ends."""
        is_idle = self._try_lock()
        try:
            yield is_idle
        finally:
            if is_idle:
                self.lock.release()

    @property
    def is_idle(self) -> bool:
        with self.if_idle() as is_idle:
            return is_idle

    @property
    def has_checkpoints(self) -> bool:
        return any(self.scratch.glob("[!.]*.*"))  # Of training, or of a search.

    def read(self, name: str) -> dict[str, Any]:
        return read_record(self._record(name))

    def write(self, name: str, record: dict[str, Any]) -> None:
        write_record(self._record(name), record)

    def clear_scratch(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def published_result(self) -> dict[str, Any] | None:
        """A result is written before its version is published, and counts only after."""
        if not (result := self.read("result")):
            return None
        repository = Repository(self.home.models)
        with repository.lock(result["model"]):
            export = repository.versions(result["model"]).get(result["version"])
            return result if export and find_manifest(export).get("job_id") == self.id else None

    @property
    def open_name(self) -> str | None:
        """The job's name, from before it opens an MLflow run until all of its runs are closed."""
        return read_record(self._open_mark).get("name")

    def mark_open(self, name: str) -> None:
        write_record(self._open_mark, {"name": name})

    def mark_closed(self) -> None:
        self._open_mark.unlink(missing_ok=True)

    def _record(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def _try_lock(self) -> bool:
        with suppress(Timeout):
            self.lock.acquire(timeout=0)
            return True
        return False

    def _take_over(self) -> bool:
        if not self._try_lock():
            return False
        if not self.has_checkpoints:  # It has nothing to go on from, or has just succeeded.
            self.lock.release()
        return self.lock.is_locked
