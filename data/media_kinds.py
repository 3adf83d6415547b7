"""Whether a job's input or target is sound, an image, a video or music, by its first records."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from recurra.data.columns import Columns, TranslationColumns
from recurra.data.listed_files import names_a_file
from recurra.data.readers import media
from recurra.data.sources import first_table, is_heavy
from recurra.errors import InputError, excerpt
from recurra.media import SUFFIXES, kind_named

Settled = TypeVar("Settled", bound=Columns)

_ROWS_LOOKED_AT = 20
_SIDE_OF_FRAMES = 48
_STEPS_OF_NUMBERS = re.compile(r"\s*\[\s*\[[\d\s,.]*\]\s*[],]")
_FORMS_WITH_MEDIA = ("label", "labels", "amounts", "text", "sound", "none")


def with_media_kinds(columns: Settled, file: Path, is_quick: bool = False) -> Settled:
    """Settled before any listed file is opened, so that all who open or check them agree.

    A job's first check `is_quick`, and leaves open the kind of a heavy file, which lists none.
    """
    if columns.target_form not in _FORMS_WITH_MEDIA or not columns.input:
        return columns
    is_own_target, settled = columns.target_form == "none", dict[str, Any]()
    if is_heavy(file, columns) and (is_quick or not is_own_target):
        return columns
    cells = first_table(file, columns, _ROWS_LOOKED_AT).cells
    found = (medium_of(cells[name], file.parent) for name in columns.input)
    kind: Any = columns.kind or next(filter(None, found), None)
    if is_own_target and not kind:
        kind = "roll" if is_a_matrix(cells[columns.input[0]][0]) else "text"
    if kind in SUFFIXES:
        _check(kind, columns, file, cells[columns.input[0]][0])
    if kind == "video":
        settled["height"] = columns.height or _SIDE_OF_FRAMES
    is_open = isinstance(columns, TranslationColumns) and not columns.target_kind
    if is_open and columns.target and medium_of(cells[columns.target]) == "sound":
        settled["target_kind"] = "sound"
    return columns.model_copy(update=settled | ({"kind": kind} if kind else {}))


def medium_of(cells: Sequence[Any], folder: Path | None = None) -> str | None:
    """By most of the first cells, since a text too may end like a file's name."""
    first = cells[:_ROWS_LOOKED_AT]
    kinds = Counter(kind_named(cell) or (folder and _as_frames(cell, folder)) for cell in first)
    kind = max(filter(None, kinds), key=kinds.__getitem__, default=None)
    return str(kind) if 2 * (len(first) - kinds[None]) >= len(first) and kind else None


def check_folder_labels(files: Sequence[Path], columns: Columns) -> None:
    """A lone file's label is the folder that it lies in, and a folder's those at its top."""
    lone = [file for file in files if kind_named(file)]
    is_labelled = not media.folder_labels(columns).isdisjoint(columns.target_names())
    if is_labelled and len({file.parent.parent for file in lone}) > 1:
        raise InputError(
            f"The files' folders have several parents, so the label of {lone[0]} is unclear. Name "
            "the folder, or the folders, that hold one for each class."
        )


def _as_frames(cell: Any, folder: Path) -> str | None:
    """Only below the table, as a job's access to other places has not been checked yet."""
    if not isinstance(cell, str) or not re.fullmatch(r"\w[\w ./\\-]{0,200}", cell) or ".." in cell:
        return None
    named = folder / cell.replace("\\", "/")
    with suppress(OSError):
        return "video" if "image" in map(kind_named, islice(named.iterdir(), 10)) else None
    return None


def is_a_matrix(cell: Any) -> bool:
    if isinstance(cell, str):
        return names_a_file(cell) or bool(_STEPS_OF_NUMBERS.match(cell))
    return getattr(cell, "ndim", 0) == 2 or (isinstance(cell, list) and list in map(type, cell))


def _check(kind: str, columns: Columns, file: Path, first: Any) -> None:
    name, *others = columns.input or []
    if others or columns.series or columns.length:
        raise InputError(
            f"A model of {kind} reads one column, with a whole record in each cell. Name only that "
            "in data.input, with any others in data.static, and drop data.series and data.length."
        )
    if columns.target_form == "none" and kind != "roll":
        raise InputError(
            f"generate learns text or music, but {name!r} names {kind} files. To learn the names "
            "themselves, set data.kind: text."
        )
    is_nested = file.is_dir() and str(first).count("/") > 2
    if kind == "image" and is_nested and not columns.kind and columns.target_form != "text":
        raise InputError(
            f"{excerpt(first)} could be a record, or one frame of its folder's video. Set "
            "data.kind to image or to video."
        )
