"""The only files that a job sent over HTTP may read: uploads, and the named data folders."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from recurra.data.urls import is_url
from recurra.errors import InputError
from recurra.pipeline.job import Job
from recurra.pipeline.job_file import files_opened, files_read, with_columns, with_files


def with_allowed_files(job: Job, uploads: Path, data_folders: Sequence[Path]) -> Job:
    """As `load_job` would return it, where a relative path names an upload."""
    refuse_urls(job)
    roots = [uploads, *data_folders]
    # Before any look at the disk, so that a refusal tells nothing of other files.
    _check(
        {split: [_in(uploads, p) for p in paths] for split, paths in job.data.paths().items()},
        roots,
    )
    job = with_files(job, uploads)
    _check(job.data.paths(), roots)  # For links that a glob has found.
    _check(files_opened(job), roots)
    job = with_columns(job)
    check_access(job, roots)
    return job


def check_access(job: Job, roots: Sequence[Path]) -> None:
    """Of the job's files, before they are opened, and then of those that they list."""
    _check(job.data.paths(), roots)
    _check(files_opened(job), roots)
    _check(files_read(job), roots)


def refuse_urls(job: Job) -> None:
    """With them, any client could read whatever the service's credentials can."""
    for key, paths in job.data.paths().items():
        if any(map(is_url, paths)):
            raise InputError(
                f"data.{key}: the service reads no URLs. Use `recurra submit` without --no-upload, "
                "which fetches s3:// data with your own credentials and uploads it."
            )


def _in(uploads: Path, path: Path) -> Path:
    return path if str(path).startswith("~") else uploads / path


def _check(files: Mapping[str, Sequence[Path]], roots: Sequence[Path]) -> None:
    roots = [root.resolve() for root in roots]
    for split, paths in files.items():
        for path in paths:
            if not _is_within(path, roots):
                raise InputError(
                    f"data.{split}: {path} is outside the service's data folders. Upload it, as "
                    "`recurra submit` does, or name its folder in `recurra up --data-dir`."
                )


def _is_within(path: Path, roots: Sequence[Path]) -> bool:
    if not path.is_absolute() or ".." in path.parts:
        return False
    try:
        return any(Path(os.path.realpath(path)).is_relative_to(root) for root in roots)
    except ValueError:  # No file can have this name.
        return False
