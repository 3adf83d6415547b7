"""A JSON record and lists of arrays in one file, without pickle."""

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from recurra.errors import DamagedError
from recurra.storage import FORMAT, check_format, replacing


def write_archive(path: Path, record: Mapping[str, Any], **groups: Sequence[Any]) -> None:
    sizes = {name: len(group) for name, group in groups.items()}
    header = json.dumps({"format": FORMAT, "record": record, "sizes": sizes})
    arrays = {
        f"{name}/{i}": array for name, group in groups.items() for i, array in enumerate(group)
    }
    with replacing(path) as file:
        np.savez(file, header=np.array(header.encode()), **arrays)


def read_archive(path: Path, content: bytes | None = None) -> dict[str, Any]:
    """The record's keys, and each list of arrays under its name. `content` is the file's."""
    source: Any = path if content is None else io.BytesIO(content)
    try:
        with np.lib.npyio.NpzFile(source, allow_pickle=False) as file:
            header = json.loads(file["header"].item())
            check_format(header["format"], path)
            return header["record"] | {
                name: [file[f"{name}/{i}"] for i in range(size)]
                for name, size in header["sizes"].items()
            }
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise DamagedError(f"{path} is damaged. Restore it from a backup, or delete it.") from None
