"""Cells that hold several tokens, tags or labels."""

import ast
import re
from typing import Any

import numpy as np

from recurra.data import cells
from recurra.errors import excerpt

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"{_QUOTED}|-?\d+(?:\.\d*)?|None|null|nan")
_LIST = re.compile(rf"\[\s*(?:(?>{_ITEM.pattern})(?:[\s,]++|(?=\])))*+\]")


def listed(cell: Any) -> list[Any] | None:
    """The items of a list, or of one that JSON, Python or NumPy has written as text."""
    if isinstance(cell, list | tuple | np.ndarray):
        return cell.tolist() if isinstance(cell, np.ndarray) else list(cell)
    if not isinstance(cell, str) or not _LIST.fullmatch(cell.strip()):
        return None
    try:
        items = _ITEM.findall(cell)
        return [None if item[0].isalpha() else ast.literal_eval(item) for item in items]
    except SyntaxError:
        raise ValueError(f"{excerpt(cell)} is not a list. Write it as JSON does.") from None


def items(cell: Any, separators: str | None = None) -> list[Any]:
    """Those of a list, or else of text that is cut at any of the `separators`, or at spaces."""
    if (found := listed(cell)) is not None:
        return found
    text = cells.text(cell)
    return re.split(f"[{re.escape(separators)}]", text) if separators else text.split()
