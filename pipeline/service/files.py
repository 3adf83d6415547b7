"""The only files that a job sent over HTTP may read: uploads, and the named data folders."""

import hashlib
import os
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from recurra.data.readers import reader_for
from recurra.errors import InputError, excerpt
from recurra.pipeline.job import Job
from recurra.pipeline.job_file import with_files

_MAX_NAME_BYTES = 255


async def store_upload(uploads: Path, name: str, chunks: AsyncIterator[bytes]) -> Path:
    """Stores a file under its content's hash. Returns its path from `uploads`."""
    if Path(name).name != name or "\0" in name or len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(f"{excerpt(name)} is not a file's name. Give one like train.csv.")
    reader_for(Path(name))
    uploads.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=uploads, prefix=".") as scratch:
        partial = Path(scratch, name)
        with partial.open("wb") as file:
            async for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
        stored = Path(digest.hexdigest(), name)
        (uploads / stored.parent).mkdir(exist_ok=True)
        partial.replace(uploads / stored)
    return stored


def with_allowed_files(job: Job, uploads: Path, data_folders: Sequence[Path]) -> Job:
    """`with_files`, where a relative path names an upload."""
    roots = [folder.resolve() for folder in (uploads, *data_folders)]

    def check(job: Job) -> Job:
        for split, paths in job.data.files().items():
            for path in paths:
                if str(path).startswith("~") or not _is_within(uploads / path, roots):
                    raise InputError(
                        f"data.{split}: {path} is outside the service's data folders. Upload it, "
                        "as `recurra submit` does, or name its folder in `recurra up --data-dir`."
                    )
        return job

    # Before, so that a refusal tells nothing of other files. After, for links that a glob found.
    return check(with_files(check(job), uploads))


def _is_within(path: Path, roots: Sequence[Path]) -> bool:
    if ".." in path.parts or "\0" in str(path):
        return False
    return any(Path(os.path.realpath(path)).is_relative_to(root) for root in roots)
