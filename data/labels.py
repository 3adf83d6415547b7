"""Any number of labels a record: by name in one cell, or as a column of 0 and 1 for each."""

from itertools import compress
from typing import Any

from recurra.data import cells, lists
from recurra.data.columns import LabelColumns
from recurra.data.table import Table
from recurra.errors import InputError, excerpt

_FLAGS = {"yes": 1, "no": 0}


def with_multi_label(table: Table, columns: LabelColumns) -> LabelColumns:
    """Lists of labels say so themselves. In text, a comma could be a part of one label."""
    if not (names := columns.target_names()):
        return columns
    rows = cells.parse_column(table, names[0], lists.listed)
    sizes = {len(row) for row in rows if row is not None}
    if len(sizes) == 1 and max(sizes) > 1 and all(x in (0, 1) for r in rows for x in r or ()):
        raise InputError(
            f"{table.places[0]}: {names[0]!r} has a 0 or a 1 for each class. Give each record its "
            "label's name or number, as numpy.argmax does, or give each class a column."
        )
    if columns.multi_label is not None:
        return columns
    return columns.model_copy(update={"multi_label": len(names) > 1 or bool(sizes - {1})})


def read_labels(table: Table, columns: LabelColumns) -> list[list[str]]:
    names = sorted(columns.target_names())
    if len(names) == 1:
        return cells.parse_column(table, names[0], lambda c: _named(c, columns.label_separators))
    flags = zip(*(cells.parse_column(table, name, _flag) for name in names), strict=True)
    return [list(compress(names, row)) for row in flags]


def _named(cell: Any, separators: str) -> list[str]:
    return sorted(set(map(cells.category, lists.items(cell, separators))) - {""})


def _flag(cell: Any) -> bool:
    """An empty cell could mean no, or that nobody looked."""
    try:
        value = cells.number(_FLAGS.get(str(cell).strip().casefold(), cell))
    except ValueError:
        value = cells.NAN
    if value not in (0, 1):
        raise ValueError(
            f"{excerpt(cell)} is neither 0 nor 1. Give each label's column only those."
        )
    return value == 1
