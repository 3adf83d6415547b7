"""Clears what no job or model needs any more."""

import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from recurra.data import cache
from recurra.data.columns import SPLITS
from recurra.errors import InputError
from recurra.pipeline.curation import delete_surplus, surplus_versions
from recurra.pipeline.home import Home
from recurra.pipeline.recovery import tidy_up_all
from recurra.pipeline.service.database import URL_VARIABLE, address_of, database_url
from recurra.pipeline.service.queue import RESUMABLE, UNDER_WAY, Entry, Queue
from recurra.pipeline.workspace import Workspace
from recurra.serving.repository import Repository
from recurra.storage import read_record

_DAY = 86_400


def prune(_: object, days: float, keep: int | None, dry_run: bool) -> dict[str, Any]:
    """What jobs left over `days` ago, and the versions below each model's `keep`."""
    home, cutoff = Home.current(), time.time() - days * _DAY
    entries = _submitted_jobs(home)
    removed: list[dict[str, Any]] = []
    counted: set[int] = set()  # Copies of objects in S3 have several names each.

    def count(kind: str, path: Path) -> None:
        files = (file.lstat() for file in path.rglob("*") if file.is_file())
        sizes = {file.st_ino: file.st_size for file in files if file.st_ino not in counted}
        counted.update(sizes)
        removed.append({"kind": kind, "path": str(path), "bytes": sum(sizes.values())})

    def remove(kind: str, path: Path) -> None:
        count(kind, path)
        if not dry_run:
            shutil.rmtree(path)

    if not dry_run:
        tidy_up_all()
    for workspace in _old_workspaces(home, entries, cutoff):
        with workspace.if_idle() as is_idle:
            if is_idle and not workspace.open_name:
                remove("job", workspace.folder)
    for upload in _spent_uploads(home, entries, cutoff):
        remove("upload", upload)
    for entry in cache.unused(home.cache, cutoff):
        count("cache", entry)
        if not dry_run:
            cache.remove(entry)
    for report in home.reports.glob("*/*"):
        if _changed_at(report) < cutoff:
            remove("report", report)
    for name in Repository(home.models).names() if keep is not None else []:
        assert keep is not None
        surplus = surplus_versions(name, keep)
        for version in surplus:
            count("version", Path(version["export_path"]))
        if surplus and not dry_run:
            delete_surplus(name, keep)
    return {"dry_run": dry_run, "removed": removed, "bytes": sum(r["bytes"] for r in removed)}


def _submitted_jobs(home: Home) -> Sequence[Entry]:
    if not (used := read_record(home.queue_address).get("address")):
        return []
    # In another database, no job would seem to need its uploads.
    if used != (given := address_of(database_url(home))):
        raise InputError(
            f"The service keeps its jobs in {used}, not in {given}. Set {URL_VARIABLE} as for "
            "`recurra up`."
        )
    return Queue(home).newest()


def _old_workspaces(home: Home, entries: Sequence[Entry], cutoff: float) -> Iterator[Workspace]:
    ended = {entry.id: entry.ended for entry in entries if entry.state not in UNDER_WAY}
    for workspace in Workspace.all(home):
        if workspace.is_foreground:
            ended[workspace.id] = _changed_at(workspace.folder)
        if ended.get(workspace.id, cutoff) < cutoff:
            yield workspace


def _spent_uploads(home: Home, entries: Sequence[Entry], cutoff: float) -> Iterator[Path]:
    """A job that has succeeded needs its own no longer, unless they were sent again since."""
    needed, used_at = set(), dict[Path, float]()
    for entry in reversed(entries):
        paths = (Path(path) for split in SPLITS for path in entry.job["data"].get(split, []))
        # By the hash alone, as the home may have another name here than in the service.
        for folder in {home.uploads / part for path in paths for part in path.parts[1:]}:
            used_at[folder] = entry.submitted
            if entry.state in UNDER_WAY or (entry.state in RESUMABLE and entry.ended >= cutoff):
                needed.add(folder)
    for folder in home.uploads.glob("*"):
        if folder.name.startswith("."):  # It may be arriving just now.
            if _changed_at(folder) < time.time() - _DAY:
                yield folder
        elif folder not in needed and folder.stat().st_mtime < max(cutoff, used_at.get(folder, 0)):
            yield folder


def _changed_at(folder: Path) -> float:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return max((file.stat().st_mtime for file in files), default=folder.stat().st_mtime)
