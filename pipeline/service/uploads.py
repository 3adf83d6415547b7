"""Files sent with jobs, each stored under its content's hash."""

import hashlib
import os
import tempfile
import zipfile
from collections.abc import AsyncIterator
from pathlib import Path, PurePosixPath

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from recurra.errors import InputError, excerpt
from recurra.limits import MAX_UPLOAD_BYTES, MAX_UPLOADED_FILES
from recurra.storage import flush_to_disk

_MAX_NAME_BYTES = 255


async def store_upload(uploads: Path, name: str, chunks: AsyncIterator[bytes]) -> Path:
    """Returns its path from `uploads`. That of a ZIP archive is a folder with its contents."""
    if (
        name in ("", "..")
        or Path(name).name != name
        or "\0" in name
        or len(name.encode()) > _MAX_NAME_BYTES
    ):
        raise InputError(f"{excerpt(name)} is not a file's name. Give one like train.csv.")
    is_archive = Path(name).suffix.lower() == ".zip"
    uploads.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=uploads, prefix=".") as scratch:
        received = Path(scratch, name)
        with received.open("wb") as file:
            async for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
        stored = uploads / digest.hexdigest() / ("files" if is_archive else name)
        await run_in_threadpool(_keep, received, stored, is_archive)
    return stored.relative_to(uploads)


def _keep(received: Path, stored: Path, is_archive: bool) -> None:
    if not stored.exists():
        ready = _unpacked(received) if is_archive else received
        flush_to_disk(ready)
        stored.parent.mkdir(exist_ok=True)
        try:
            ready.replace(stored)
        except OSError:
            if not stored.exists():  # Else another client has just sent the same.
                raise
    os.utime(stored.parent)  # Its age, to `prune`.


def _unpacked(archive_path: Path) -> Path:
    """zipfile makes no links, and reads no more of a member than its stated size."""
    folder = archive_path.with_name("files")
    folder.mkdir()
    try:
        with zipfile.ZipFile(archive_path) as archive:
            _check(archive.infolist())
            archive.extractall(folder)
    except (InputError, HTTPException):
        raise
    except Exception as error:  # A damaged archive raises errors of many kinds.
        if "No space left" in str(error):
            raise
        raise InputError(f"Cannot unpack {archive_path.name}: {error}") from None
    return folder


def _check(members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_UPLOADED_FILES or sum(m.file_size for m in members) > MAX_UPLOAD_BYTES:
        raise HTTPException(
            413,
            f"The archive unpacks to over the limit of {MAX_UPLOAD_BYTES >> 30} GiB or "
            f"{MAX_UPLOADED_FILES:,} files.",
        )
    for member in members:
        path = PurePosixPath(member.filename)
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"{excerpt(member.filename)} would lie outside the archive's folder.")
