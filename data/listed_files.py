"""Input columns whose cells name files, relative to their table, that hold a sequence each."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.readers import read_table
from recurra.data.table import Place, Table
from recurra.errors import InputError, excerpt

_SUFFIX = ".npy"


def listed_files(file: Path, columns: Columns) -> dict[str, Path]:
    """Each name that the table lists, with the file that it stands for."""
    listing = _listing_columns(read_table([file], columns, limit=1), columns)
    if not listing:
        return {}
    table = read_table([file], columns)
    return {
        cell: _path_of(cell, file, place)
        for column in listing
        for place, cell in zip(table.places, table.cells[column], strict=True)
    }


def load_listed_files(table: Table, file: Path, columns: Columns) -> None:
    """Puts each listed file's array in the place of its name."""
    for column in _listing_columns(table, columns):
        cells = zip(table.places, table.cells[column], strict=True)
        table.cells[column] = [_load(_path_of(cell, file, place), place) for place, cell in cells]


def _listing_columns(table: Table, columns: Columns) -> Sequence[str]:
    if columns.kind == "text" or columns.series:
        return []
    return [column for column in columns.input or [] if _is_a_name(table.cells[column][0])]


def _is_a_name(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower().endswith(_SUFFIX) and "\0" not in cell


def _path_of(cell: Any, table: Path, place: Place) -> Path:
    if not _is_a_name(cell):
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
