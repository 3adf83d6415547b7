"""From a table's cells to texts, numbers and names.

Each parser raises ValueError with a cause and a remedy. `parse_column` adds the place.
"""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from types import NoneType
from typing import Any, TypeVar

import numpy as np

from recurra.data.table import Place, Table
from recurra.errors import InputError, excerpt

Value = TypeVar("Value")

NAN = math.nan
LARGEST = float(np.finfo(np.float32).max)

_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
_BITS = {"true": "1", "false": "0"}
_DECIMAL_COMMA = re.compile(r"[+−-]?(\d*|\d{1,3}([.\s']\d{3})+),\d+([eE][+-]?\d+)?")
_DECIMAL_POINT = re.compile(r"[+−-]?\d*\.\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")  # Or else a number with three decimals.
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?")
_ZERO_DECIMALS = re.compile(r"(-?\d+)\.00?")  # With three, it may be thousands.
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_ARRAY = re.compile(r"(?:array|tensor)\((\[[^()]*\])(?:,\s*\w+=[\w.]+)*\)")
_AS_BRACKETS = str.maketrans("(){}", "[][]")
_SWAPPED_MARKS = str.maketrans(".,", ",.")


def parse_column(table: Table, column: str, parse: Callable[[Any], Value]) -> list[Value]:
    values: list[Value] = []
    try:
        values.extend(map(parse, table.cells[column]))
    except ValueError as error:
        raise InputError(f"{table.places[len(values)]}, column {column!r}: {error}") from None
    return values


def parse_numbers(table: Table, columns: Sequence[str], decimal: str | None) -> np.ndarray:
    """[rows, columns]."""
    parse = partial(number, decimal=decimal)
    return np.column_stack([parse_column(table, column, parse) for column in columns])


def parse_channels(
    table: Table,
    columns: Sequence[str],
    parse: Callable[[Any], np.ndarray],
    lengths: Sequence[int | None],
) -> list[np.ndarray]:
    """For each record, the columns' [steps, channels] side by side, up to its length."""
    records = zip(*(parse_column(table, column, parse) for column in columns), strict=True)
    arrays = []
    for place, parts, length in zip(table.places, records, lengths, strict=True):
        counts = [len(part) for part in parts]
        if len(set(counts)) > 1:
            raise InputError(
                f"{place}: the columns {', '.join(map(repr, columns))} have "
                f"{', '.join(map(str, counts))} steps. Give them equally many, with null for a "
                "missing value."
            )
        if length is not None and length > counts[0]:
            raise InputError(
                f"{place}: the length is {length:,}, but {columns[0]!r} has {counts[0]:,} steps. "
                "Correct it, or check data.length."
            )
        cut = [part[:length] for part in parts]
        arrays.append(np.hstack(cut) if len(cut) > 1 else cut[0])
    return arrays


def infinite(place: Place) -> InputError:
    return InputError(
        f"{place}: a value is infinite or beyond 3e38. Correct it, or mark it as missing."
    )


def check_size(values: np.ndarray, place_of: Callable[[int], Place]) -> None:
    """Of [rows, columns], naming the first row that is too large."""
    if (is_too_large := (np.abs(values) > LARGEST).any(axis=1)).any():
        raise infinite(place_of(int(is_too_large.argmax())))


def is_blank(cell: Any) -> bool:
    if isinstance(cell, np.ndarray):
        return False
    # pandas writes an empty cell to JSON as null or NaN.
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def text(cell: Any) -> str:
    if is_blank(cell):
        return ""
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list) and all(isinstance(token, str | int) for token in cell):
        cell = " ".join(map(str, cell))
    if not isinstance(cell, str | int | float):
        raise ValueError(f"{excerpt(cell)} is not text. Give a string or a list of tokens.")
    # JSON can hold half of a character pair, as left by cutting a text inside an emoji.
    return str(cell).encode(errors="replace").decode()


def name(cell: Any) -> str:
    """A label or an id. JSON's 1, 1.0 and "1" are one name; "007" and "7" are two."""
    if type(cell) is str and cell.isascii() and (spelt := cell.strip()):
        return spelt
    if is_blank(cell := _alone(cell)):
        raise ValueError("the cell is empty. Fill it in, or remove the record.")
    if isinstance(cell, list | dict | np.ndarray):
        raise ValueError(f"{excerpt(cell)} is several values. Give one.")
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    spelt = text(cell) if isinstance(cell, str) else json.dumps(cell, default=str)
    return unicodedata.normalize("NFC", spelt.strip())


def identifier(cell: Any) -> str:
    """A name in which "1.0" is "1", as pandas writes that in a column that has had gaps."""
    spelt = name(cell)
    return whole[1] if "." in spelt and (whole := _ZERO_DECIMALS.fullmatch(spelt)) else spelt


def category(cell: Any) -> str:
    """An identifier, or "" where the cell is empty."""
    return "" if is_blank(cell) else identifier(cell)


def _alone(cell: Any) -> Any:
    """The value in a row of a column [records, 1]."""
    if isinstance(cell, np.ndarray) and cell.shape == (1,):
        return cell.item()
    return cell[0] if isinstance(cell, list) and len(cell) == 1 else cell


def count(cell: Any) -> int:
    if not (value := number(cell)).is_integer() or value < 0:
        raise ValueError(f"{excerpt(cell)} is not a number of steps. Give a whole number from 0.")
    return int(value)


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().casefold() in _MISSING)


def number(cell: Any, decimal: str | None = None) -> float:
    """One reading, or NaN where it is missing. Without a `decimal` mark, 1,200 is refused."""
    if isinstance(cell, list | np.ndarray) and isinstance(cell := _alone(cell), list | np.ndarray):
        raise ValueError(f"{excerpt(cell)} is several values. Give one number.")
    if decimal != "," or not isinstance(cell, str):
        try:
            return float(cell)
        except (TypeError, ValueError, OverflowError):
            pass
    return NAN if is_missing(cell) else _typeset_number(cell, decimal)


def _typeset_number(cell: Any, decimal: str | None) -> float:
    spelt = re.sub(r"\s", " ", str(cell).strip()).replace("−", "-").replace("’", "'")  # noqa: RUF001
    spelt = _BITS.get(spelt.casefold(), spelt)
    if decimal == ",":
        spelt = spelt.translate(_SWAPPED_MARKS)
    if _GROUPED_DIGITS.fullmatch(spelt) and (decimal or "." in spelt or "," not in spelt):
        spelt = re.sub("[, ']", "", spelt)
    try:
        return float(spelt)
    except ValueError:
        remedy = f"Write it like 1234{decimal or '.'}5, or leave it empty if missing."
        if "," in spelt:
            remedy = 'Set data.decimal to the file\'s decimal mark, "." or ",", and use only that.'
        raise ValueError(f"{excerpt(cell)} is not a number. {remedy}") from None


def decimal_mark(column: Sequence[Any]) -> str | None:
    """A comma, if these cells, or the lists in them, prove that 1,5 is 1.5 and 1.5 never is."""
    flat = chain.from_iterable(cell if isinstance(cell, list) else [cell] for cell in column)
    texts = [cell for cell in flat if isinstance(cell, str)]
    if "," not in "".join(texts):
        return None
    if any(
        _DECIMAL_POINT.fullmatch(t) and not _THOUSANDS.fullmatch(t) for t in map(str.strip, texts)
    ):
        return None
    proofs = (
        _DECIMAL_COMMA.fullmatch(t) and not _THOUSANDS.fullmatch(t) for t in map(str.strip, texts)
    )
    return "," if any(proofs) else None


def steps(cell: Any, decimal: str | None = None) -> np.ndarray:
    """[steps, channels], from a list of readings, a list of steps, or either spelt as text."""
    if is_blank(cell):
        cell = []
    if isinstance(cell, str):
        cell = _split_readings(cell.strip(), decimal)
    elif isinstance(cell, list) and cell and not isinstance(cell[0], list | tuple | NoneType):
        cell = _numbers(cell, decimal)
    if isinstance(cell, list) and None in cell:  # A whole step can be missing.
        gap = next(([None] * len(step) for step in cell if isinstance(step, list)), None)
        cell = [gap if step is None else step for step in cell]
    try:
        array = np.array(cell, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        array = None
    if array is None or array.ndim > 2:
        raise ValueError(
            f"{excerpt(cell)} is not a sequence of numbers. Write [1, 2, 3], or [[1, 2], [3, 4]] "
            "with equally many channels at each step and null for a missing value."
        )
    return array[:, None] if array.ndim == 1 else array


def _numbers(readings: Sequence[Any], decimal: str | None) -> list[float]:
    if decimal != ",":
        with suppress(TypeError, ValueError, OverflowError):
            return list(map(float, readings))  # The usual case, at C's speed.
    return [number(reading, decimal) for reading in readings]


def _split_readings(cell: str, decimal: str | None) -> list[Any]:
    if "..." in cell:
        raise ValueError(
            f"{excerpt(cell)} has lost readings to '...', as NumPy prints a long array. Save the "
            "data again, with array.tolist() in each cell, or as Parquet."
        )
    if "(" in cell or "{" in cell:
        cell = bracketed(cell)
    if cell.startswith("[") and cell.endswith("]"):
        cell, decimal = cell[1:-1].strip(), decimal if ";" in cell else None
    if "[" not in cell:
        return _split_plain(cell, decimal)
    # Outside a step's brackets, a word can only stand for a missing step.
    parts = re.finditer(r"\[([^][]*)\]|[^\s,;]+", cell)
    return [_missing_step(p[0]) if p[1] is None else _split_plain(p[1], decimal) for p in parts]


def bracketed(cell: str) -> str:
    """As a plain list, from how Python, NumPy or PostgreSQL print a sequence."""
    plain = _ARRAY.sub(r"\1", _NUMPY_SCALAR.sub(r"\1", cell)).translate(_AS_BRACKETS)
    return plain.replace(",]", "]")  # A tuple of one ends in a comma.


def _missing_step(word: str) -> Any:
    if word.casefold() not in _MISSING:
        raise ValueError(f"{excerpt(word)} is not a step. Write steps like [[1, 2], null, [3, 4]].")
    return None


def _split_plain(cell: str, decimal: str | None) -> list[float]:
    # One separator only: "1,5 2,5" could be two readings or two steps of two.
    separator = next((mark for mark in ("|;" if decimal == "," else "|;,") if mark in cell), None)
    if separator == "," and re.search(r"\d,\d+\s+[-\d]", cell):
        raise ValueError(
            f'{excerpt(cell)} has commas and spaces. If 1,5 is one number, set data.decimal: ",". '
            "Otherwise write steps like [[1, 5], [2, 5]]."
        )
    return _numbers(cell.split(separator), decimal)
