"""What identifies the data of a run."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def digest_files(files: Mapping[str, Sequence[Path]]) -> dict[str, Any]:
    """The SHA-256 of each split's files, and one of them all that ignores names and places."""
    listed = [
        {"split": split, "path": str(path), "sha256": _sha256(path)}
        for split, paths in files.items()
        for path in paths
    ]
    lines = "".join(f"{file['split']} {file['sha256']}\n" for file in listed)
    return {"sha256": hashlib.sha256(lines.encode()).hexdigest(), "files": listed}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
