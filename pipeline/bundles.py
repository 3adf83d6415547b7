"""Tables and the files that they list, packed for an upload so that their paths still hold."""

import os
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.listed_files import listed_files
from recurra.data.sources import members
from recurra.data.urls import shown
from recurra.errors import InputError
from recurra.media import kind_named


def bundle(tables: Sequence[Path], columns: Columns, archive_path: Path) -> list[str]:
    """Returns the tables' names in the archive. Writes none if they list no files."""
    listed: list[Path] = []
    for table in tables:
        listed += [file for file in members(table, columns) if file != table]
        for name, path in listed_files(table, columns).items():
            if Path(name.strip()).is_absolute():
                raise InputError(
                    f"{table.name} lists {name}, which the service will not have at that path. "
                    "Make the paths relative to the table, or submit with --no-upload."
                )
            if not path.is_file():
                raise InputError(f"{table.name} lists {name}, but there is no file {shown(path)}.")
            listed.append(path)
    if not listed:
        return []
    tables = [Path(os.path.normpath(table)) for table in tables]
    listed = [Path(os.path.normpath(path)) for path in listed]
    root = Path(os.path.commonpath([path.parent for path in [*tables, *listed]]))
    root = root.parent if kind_named(tables[0]) else root  # A lone file's folder is its label.
    with zipfile.ZipFile(archive_path, "w") as archive:
        for path in filter(Path.is_file, dict.fromkeys([*tables, *listed])):
            # Without its date, so that the same files make the same upload.
            member = zipfile.ZipInfo(path.relative_to(root).as_posix())
            with path.open("rb") as source, archive.open(member, "w", force_zip64=True) as copy:
                shutil.copyfileobj(source, copy)
    return [table.relative_to(root).as_posix() for table in tables]
