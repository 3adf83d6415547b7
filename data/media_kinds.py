"""Whether a job's input or target is sound, an image, a video or music, by its first record."""

import re
from pathlib import Path
from typing import Any, TypeVar

from recurra.data.columns import Columns, TranslationColumns
from recurra.data.listed_files import names_a_file
from recurra.data.sources import first_table, is_heavy
from recurra.errors import InputError, excerpt
from recurra.media import SUFFIXES, kind_named

Settled = TypeVar("Settled", bound=Columns)

_SIDE_OF_FRAMES = 48
_STEPS_OF_NUMBERS = re.compile(r"\s*\[\s*\[[\d\s,.]*\]\s*[],]")
_FORMS_WITH_MEDIA = ("label", "labels", "amounts", "text", "sound", "none")


def with_media_kinds(columns: Settled, file: Path) -> Settled:
    """Settled before any listed file is opened, so that all who open or check them agree."""
    if columns.target_form not in _FORMS_WITH_MEDIA or not columns.input:
        return columns
    is_own_target, settled = columns.target_form == "none", dict[str, Any]()
    first = {}
    if not is_heavy(file, columns):
        first = {name: cells[0] for name, cells in first_table(file, columns, 1).cells.items()}
    kind: Any = columns.kind or next(
        filter(None, (kind_named(first.get(n)) for n in columns.input)), None
    )
    if is_own_target and not kind:
        kind = "roll" if not first or is_a_matrix(first[columns.input[0]]) else "text"
    if kind in SUFFIXES:
        _check(kind, columns, file, first)
    if kind == "video":
        settled["height"] = columns.height or _SIDE_OF_FRAMES
    if isinstance(columns, TranslationColumns) and columns.target and not columns.target_kind:
        settled["target_kind"] = (
            "sound" if kind_named(first.get(columns.target)) == "sound" else None
        )
    return columns.model_copy(update={k: v for k, v in (settled | {"kind": kind}).items() if v})


def is_a_matrix(cell: Any) -> bool:
    if isinstance(cell, str):
        return names_a_file(cell) or bool(_STEPS_OF_NUMBERS.match(cell))
    return getattr(cell, "ndim", 0) == 2 or (isinstance(cell, list) and list in map(type, cell))


def _check(kind: str, columns: Columns, file: Path, first: dict[str, Any]) -> None:
    name, *others = columns.input or []
    if others or columns.series or columns.length:
        raise InputError(
            f"A model of {kind} reads one column, with a whole record in each cell. Name only that "
            "in data.input, with any others in data.static, and drop data.series and data.length."
        )
    if columns.target_form == "none" and kind != "roll":
        raise InputError(f"generate learns text or music, but {name!r} names {kind} files.")
    is_nested = file.is_dir() and str(first.get(name)).count("/") > 2
    if kind == "image" and is_nested and not columns.kind and columns.target_form != "text":
        raise InputError(
            f"{excerpt(first[name])} could be a record, or one frame of its folder's video. Set "
            "data.kind to image or to video."
        )
