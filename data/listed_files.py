"""Input columns whose cells name files, relative to their table, that hold a sequence each."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.sources import first_table, is_heavy, read_tables
from recurra.data.table import Place, Table
from recurra.errors import InputError, excerpt

_SUFFIX = ".npy"
_FILES_AT_ONCE = 64


def listed_files(file: Path, columns: Columns) -> dict[str, Path]:
    """Each name that the table lists, with the file that it stands for."""
    if is_heavy(file, columns) or not columns.input:
        return {}
    if not (listing := _listing_columns(first_table(file, columns, 1), file, columns)):
        return {}
    return {
        cell: _path_of(cell, file, place)
        for table, _ in read_tables(file, columns)
        for column in listing
        for place, cell in zip(table.places, table.cells[column], strict=True)
    }


def with_listed_files(
    file: Path, columns: Columns, is_name_shared: bool = False, limit: int | None = None
) -> Iterator[tuple[Table, Columns]]:
    """The file's tables, with each listed file's array in the place of its name."""
    listing = None
    for table, own in read_tables(file, columns, is_name_shared, limit):
        # By the first record alone, as for `listed_files`, whose files have been checked.
        listing = _listing_columns(table, file, own) if listing is None else listing
        for part in table.in_parts(_FILES_AT_ONCE) if listing else [table]:
            for column in listing:
                cells = zip(part.places, part.cells[column], strict=True)
                part.cells[column] = [_load(_path_of(c, file, place), place) for place, c in cells]
            yield part, own


def _listing_columns(table: Table, file: Path, columns: Columns) -> Sequence[str]:
    if columns.kind == "text" or columns.series or is_heavy(file, columns):
        return []
    return [column for column in columns.input or [] if names_a_file(table.cells[column][0])]


def names_a_file(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower().endswith(_SUFFIX) and "\0" not in cell


def _path_of(cell: Any, table: Path, place: Place) -> Path:
    if not names_a_file(cell):
        raise InputError(
            f"{place}: the column lists {_SUFFIX} files, but here it has {excerpt(cell)}. Name a "
            "file in every record, or set data.kind: text."
        )
    return Path(os.path.normpath(table.parent / cell.strip().replace("\\", "/")))


def _load(path: Path, place: Place) -> Any:
    import numpy as np  # Only now: a job is checked without it.

    try:
        # Mapped, so that a header cannot claim more memory than the file has bytes.
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise InputError(f"{place}: cannot read {path}: {error.strerror}.") from None
    except Exception as error:  # A damaged header raises errors of many kinds.
        raise InputError(
            f"{place}: cannot read {path.name} ({error}). Save an array of numbers with numpy.save."
        ) from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise InputError(
            f"{place}: {path.name} is {array.dtype} of shape {array.shape}. Save real numbers as "
            "[steps] or [steps, channels]."
        )
    return array
