"""What identifies the data of a run."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recurra.data.urls import S3, shown
from recurra.errors import InputError


def digest_files(files: Mapping[str, Sequence[Path]]) -> dict[str, Any]:
    """The SHA-256 of each file, and of each split and of all, which ignore names and places."""
    listed = [
        {"split": split, "path": str(path), "sha256": _sha256(path)}
        | ({"url": shown(path)} if S3 in path.parts else {})
        for split, paths in files.items()
        for path in paths
    ]
    splits = {split: _joined([f for f in listed if f["split"] == split]) for split in files}
    return {"sha256": _joined(listed), "splits": splits, "files": listed}


def _joined(files: Sequence[Mapping[str, str]]) -> str:
    lines = "".join(f"{file['split']} {file['sha256']}\n" for file in files)
    return hashlib.sha256(lines.encode()).hexdigest()


def _sha256(path: Path) -> str:
    if not path.is_file():  # A table may list anything.
        raise InputError(f"There is no file {shown(path)}, which the data lists. Check the path.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
