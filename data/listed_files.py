"""Columns whose cells name files, relative to their table, that hold a sequence each."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.sources import first_table, is_heavy, read_tables
from recurra.data.table import Place, Table, Whole
from recurra.data.urls import shown
from recurra.errors import InputError, excerpt
from recurra.media import SUFFIXES, kind_named

_ARRAY = ".npy"
_FILES_AT_ONCE = 64
_BYTES_AT_ONCE = 4 << 20
_THREADS = 2


def listed_files(file: Path, columns: Columns) -> dict[str, Path]:
    """Each name that the table lists, with the file that it stands for, or each of its frames."""
    if is_heavy(file, columns) or not columns.input:
        return {}
    if not (listing := _listing_columns(first_table(file, columns, 1), file, columns)):
        return {}
    paths = {
        cell: _path_of(cell, kind, file, place)
        for table, _ in read_tables(file, columns)
        for column, kind in listing.items()
        for place, cell in zip(table.places, table.cells[column], strict=True)
    }
    if columns.kind == "video":
        from recurra.media.video import frame_files

        for name in [name for name, path in paths.items() if path.is_dir()]:
            paths |= {f"{name}/{frame.name}": frame for frame in frame_files(paths.pop(name))}
    return paths


def with_listed_files(
    file: Path, columns: Columns, is_name_shared: bool = False, limit: int | None = None
) -> Iterator[tuple[Table, Columns]]:
    """The file's tables, with each listed file's content in the place of its name."""
    listing = None
    with ThreadPoolExecutor(_THREADS) as pool:  # The decoders let go of the interpreter's lock.
        for table, own in read_tables(file, columns, is_name_shared, limit):
            # By the first record alone, as for `listed_files`, whose files have been checked.
            listing = _listing_columns(table, file, own) if listing is None else listing
            start, rows = 0, 1 if listing else len(table.places)
            while start < len(table.places):
                part, size = table.part(slice(start, start := start + rows)), 1
                for column, kind in listing.items():
                    load = partial(_load, file, kind, own)
                    each = pool.map if rows > 1 else map
                    loaded = part.cells[column] = list(each(load, part.places, part.cells[column]))
                    size += sum(getattr(one, "nbytes", None) or len(one) for one in loaded)
                rows = max(1, min(2 * rows, _FILES_AT_ONCE, rows * _BYTES_AT_ONCE // size))
                yield part, own


def names_a_file(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower().endswith(_ARRAY) and "\0" not in cell


def _listing_columns(table: Table, file: Path, columns: Columns) -> dict[str, str]:
    """Each with the kind of its files."""
    if columns.series or is_heavy(file, columns):
        return {}
    listing = {name: "sound" for name in columns.target_names() if columns.target_form == "sound"}
    for name in columns.input or []:
        first = table.cells[name][0]
        if columns.kind != "text" and _is_a_files_url(first):  # It would pass for a text.
            raise InputError(
                f"{table.places[0]}: a table cannot list s3:// URLs. Put it in the bucket, and "
                "name each file relative to it, or set data.kind: text."
            )
        if columns.kind != "text" and names_a_file(first):
            listing[name] = "numbers"
        elif columns.kind in SUFFIXES and (columns.kind != "roll" or kind_named(first)):
            listing[name] = str(columns.kind)
    return listing


def _is_a_files_url(cell: Any) -> bool:
    is_a_url = isinstance(cell, str) and cell.startswith("s3://")
    return is_a_url and bool(names_a_file(cell) or kind_named(Path(cell)))


def _path_of(cell: Any, kind: str, table: Path, place: Place) -> Path:
    is_a_name = isinstance(cell, str) and cell.strip() and "\0" not in cell
    if not (names_a_file(cell) if kind == "numbers" else is_a_name):
        raise InputError(
            f"{place}: the column lists {SUFFIXES.get(kind, [_ARRAY])[0]} files, but here it has "
            f"{excerpt(cell)}. Name a file in every record, or set data.kind: text."
        )
    return Path(os.path.normpath(table.parent / cell.strip().replace("\\", "/")))


def _load(table: Path, kind: str, columns: Columns, place: Place, cell: Any) -> Any:
    # Only now: a job is checked without NumPy.
    from recurra.media import images, music, sound, video

    path = _path_of(cell, kind, table, place)
    if kind == "numbers":
        return _array(path, place)
    try:
        if kind == "video":
            return video.to_frames(path, columns.height or 0)
        return {"sound": sound.to_wav, "image": images.to_png, "roll": music.from_midi}[kind](path)
    except ValueError as error:
        where = shown(path) if isinstance(place, Whole) else f"{place}: {shown(path)}"
        raise InputError(f"{where}: {error}") from None


def _array(path: Path, place: Place) -> Any:
    import numpy as np

    try:
        # Mapped, so that a header cannot claim more memory than the file has bytes.
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise InputError(f"{place}: cannot read {shown(path)}: {error.strerror}.") from None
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
