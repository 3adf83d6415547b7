"""Sees one job through: starts its process, watches it, starts it again, and records its end."""

import logging
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import psutil
from sqlalchemy.exc import SQLAlchemyError

from recurra.errors import KilledError, RecurraError
from recurra.pipeline.launch import start_job
from recurra.pipeline.logs import write_to_log
from recurra.pipeline.processes import Child, describe_failure
from recurra.pipeline.service.queue import UNDER_WAY, Entry, Queue
from recurra.pipeline.service.settings import Settings
from recurra.pipeline.service.shares import Share
from recurra.pipeline.workspace import Workspace

_MAX_KILLS = 3
_MAX_STARTS = 10
_SECONDS_BETWEEN_CHECKS = 0.25
_SECONDS_BETWEEN_SNAPSHOTS = 1
_SECONDS_TO_STOP = 3
_RESERVED_BYTES = 4 << 20
_NICENESS = 10  # So that the servers answer promptly beside it.

Value = TypeVar("Value")


class _Cancelled(Exception):
    pass


class Attendant:
    _entry: Entry

    def __init__(
        self, queue: Queue, workspace: Workspace, settings: Settings, worker: str, share: Share
    ) -> None:
        self._queue, self._workspace = queue, workspace
        self._settings, self._worker, self._share = settings, worker, share
        self._progress: dict[str, Any] = {}

    def attend(self, turn: int) -> None:
        entry = _insisting(lambda: self._queue.find(self._workspace.id))
        if entry.turn != turn:
            return
        self._entry, self._progress = entry, entry.progress
        start = {"state": "running", "started": entry.started or time.time()}
        if not self._record(UNDER_WAY, starts=entry.starts + 1, **start):
            return
        ending: dict[str, Any] = {}
        try:
            ending = {"result": self._run_until_ended(), "exit_status": 0}
        except _Cancelled:
            self._note("Cancelled.")
        except Exception as error:
            ending = {
                "error": describe_failure(error),
                "exit_status": getattr(error, "exit_status", 1),
            }
        self._end(ending)

    def _run_until_ended(self) -> dict[str, Any]:
        if self._entry.starts > _MAX_STARTS:
            raise RecurraError(
                f"Its worker stopped {_MAX_STARTS} times while the job ran, perhaps because of "
                f"it. To try again, run `recurra resume {self._entry.id}`."
            )
        deadline = time.monotonic() + 60 * (self._settings.max_minutes or float("inf"))
        while not (result := self._workspace.published_result()):
            try:
                if result := self._run_once(deadline):
                    break
            except KilledError as error:
                time.sleep(1)  # If the whole service is being stopped, this is not the job's fault.
                if not self._record(["running"], kills=self._entry.kills + 1):
                    raise _Cancelled from None
                if self._entry.kills >= _MAX_KILLS:
                    raise RecurraError(
                        f"The job's process ended early in each of {_MAX_KILLS} tries. The last "
                        f"time, the stage was {self._progress['stage']!r}. {error} "
                        f"Try less data or more memory, or `recurra resume {self._entry.id}`."
                    ) from None
                self._note(f"{error} The job goes on in a new one.")
        return result

    def _run_once(self, deadline: float) -> dict[str, Any] | None:
        workspace, folders, gpus = self._workspace, self._settings.data_folders, self._share.gpus
        if folders is None:
            folders = _insisting(self._queue.service).data_folders
        self._note(f"Starting, on {self._share} of the worker {self._worker}.")
        self._update_progress({"stage": "Starting"})
        self._store_progress()
        # Given back before the job's end is recorded, which could else fail on a full disk.
        reserve = workspace.scratch / "reserve"
        try:
            workspace.scratch.mkdir(parents=True, exist_ok=True)
            reserve.write_bytes(bytes(_RESERVED_BYTES))
            keys, output = self._entry.job, workspace.folder / "libraries.txt"
            child = start_job(keys, output, gpus, job_id=workspace.id, data_folders=folders)
            try:
                self._confine(child)
                return self._watch(child, deadline)
            finally:
                child.stop(_SECONDS_TO_STOP)
        finally:
            reserve.unlink(missing_ok=True)

    def _confine(self, child: Child) -> None:
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, child.pid, max(_NICENESS, os.nice(0)))
            if hasattr(os, "sched_setaffinity"):
                os.sched_setaffinity(child.pid, self._share.cores)

    def _watch(self, child: Child, deadline: float) -> dict[str, Any] | None:
        checked_at = stored_at = 0.0
        while "result" not in (event := child.next_event(_SECONDS_BETWEEN_CHECKS)):
            now = time.monotonic()
            if snapshot := event.get("progress"):
                self._update_progress(snapshot)
                if not snapshot["done"] or now - stored_at > _SECONDS_BETWEEN_SNAPSHOTS:
                    self._store_progress()
                    stored_at = now
            if now - checked_at >= _SECONDS_BETWEEN_CHECKS:
                self._check(child, now > deadline)
                checked_at = now
        return event["result"]

    def _check(self, child: Child, is_late: bool) -> None:
        with suppress(SQLAlchemyError):  # Training goes on while the database is away.
            now = self._queue.find(self._entry.id)
            if (now.state, now.turn) != ("running", self._entry.turn):
                raise _Cancelled
        if is_late:
            raise RecurraError(
                f"The job ran past the service's limit of {self._settings.max_minutes:g} minutes. "
                f"`recurra resume {self._entry.id}` gives it as long again, or lower "
                "training.max_minutes."
            )
        if (limit := self._settings.max_memory_gb) and (used := _gigabytes_of(child)) > limit:
            raise RecurraError(
                f"The job took {used:.2f} GB of memory, over the service's limit of {limit:g} GB. "
                "Use less data or a smaller model, or raise `recurra up --max-job-memory`."
            )

    def _end(self, ending: dict[str, Any]) -> None:
        """MLflow first, so that whoever sees the job ended finds its run closed."""
        try:
            # A cancel or a kill may have come just too late to stop it.
            if result := self._workspace.published_result():
                ending = {"result": result, "exit_status": 0}
            if self._workspace.open_name:
                from recurra.pipeline.recovery import tidy_up  # MLflow takes seconds to load.

                tidy_up(self._workspace, ending.get("error"))
        except Exception:
            logging.exception("job=%s Cannot tidy up.", self._workspace.id)
        values = {"ending": ending, "ended": time.time(), "progress": self._progress}
        if result := ending.get("result"):
            self._note(f"Succeeded, with version {result['version']} of {result['model']}.")
            self._record(["running", "cancelled"], state="succeeded", **values)
        elif ending:
            self._note(f"Failed. {ending['error']}")
            self._record(["running"], state="failed", **values)

    def _record(self, states: Sequence[str], **values: Any) -> bool:
        changed = _insisting(lambda: self._queue.change(self._entry, states, **values))
        self._entry = changed or self._entry
        return changed is not None

    def _update_progress(self, snapshot: dict[str, Any]) -> None:
        """The run stays the same from one try to the next."""
        run = {k: v for k, v in self._progress.items() if k in ("run_id", "experiment_id")}
        self._progress = run | {"worker": self._worker} | snapshot

    def _store_progress(self) -> None:
        with suppress(SQLAlchemyError):
            self._queue.change(self._entry, ["running"], progress=self._progress)

    def _note(self, event: str) -> None:
        with suppress(OSError):  # The worker's own log has the events of all jobs.
            sys.stderr.write(write_to_log(self._workspace, event))


def _insisting(call: Callable[[], Value]) -> Value:
    """A job's state must be recorded, however long the database is down or its disk full."""
    while True:
        try:
            return call()
        except SQLAlchemyError as error:
            logging.warning("The queue's database failed: %s", getattr(error, "orig", error))
            time.sleep(2)


def _gigabytes_of(child: Child) -> float:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(child.pid)
        return sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]) / 1e9
    return 0.0
