"""Files that carry a format version, and that a crash or a full disk leaves whole."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from recurra.errors import DamagedError, RecurraError

FORMAT = 1


def check_format(found: int, place: object) -> None:
    if found > FORMAT:
        raise RecurraError(
            f"{place} was written by a newer Recurra, in format {found}, and this one reads up to "
            f"format {FORMAT}. Upgrade to use it. Nothing was changed."
        )


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file takes the place of `path` once it is on the disk. It allows one writer at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        flush_to_disk(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    """A file, or a folder with all that it holds."""
    for member in [*(path.rglob("*") if path.is_dir() else []), path]:
        descriptor = os.open(member, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps({"format": FORMAT, **record}, indent=2).encode())


def read_record(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        record = json.loads(path.read_bytes())
        found = int(record.pop("format"))
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DamagedError(f"{path} is damaged. Restore it from a backup.") from None
    check_format(found, path)
    return record
