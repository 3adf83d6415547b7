"""The tables of the UCR archive: no header, and on each line a label and then one channel."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.table import Records, filled_lines, pick

SUFFIXES = ()
HIDES_IN = (".tsv", ".csv", ".txt", "")
INPUT = ["values"]
TARGET = "label"

_READING = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|nan|", re.IGNORECASE)
_FRACTION = re.compile(r"[+-]?\d*[.,]\d*[1-9]\d*")  # Which is no label.
_FEWEST_CELLS = 5


def looks_like(lines: Sequence[str]) -> bool:
    rows = list(map(_cells, lines))
    numbers = [int(cell) for cell in rows[0][1:] if cell.isdecimal() and len(cell) < 9]
    is_a_header = len(numbers) == len(rows[0]) - 1 and all(b - a == 1 for a, b in pairwise(numbers))
    return not is_a_header and all(map(_is_a_case, rows)) and not _ends_in_labels(rows)


def _ends_in_labels(rows: list[list[str]]) -> bool:
    """Whether the last column varies less than the first, and than the readings before it."""
    first, before, last = ({row[n] for row in rows} for n in (0, -2, -1))
    is_padding = last & {"", "nan", "NaN"}
    is_measured = any(map(_FRACTION.fullmatch, last)) or len(set(map(len, rows))) > 1
    return len(last) < min(len(first), len(before)) and not (is_padding or is_measured)


def _is_a_case(row: list[str]) -> bool:
    """By the majority, so that a bad reading is reported, and does not hide the format."""
    readings = row[1:1000]
    is_numeric = 2 * sum(bool(_READING.fullmatch(cell)) for cell in readings) > len(readings)
    return len(row) >= _FEWEST_CELLS and is_numeric and not _FRACTION.fullmatch(row[0])


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    for place, line in filled_lines(path, options.encoding):
        label, *values = _cells(line)
        while values and values[-1].lower() in ("", "nan"):  # The archive pads with NaN.
            values.pop()
        if label or values:
            # Its older files write the label 1 as 1.0000000e+00.
            label = f"{float(label):g}" if re.fullmatch(r"-?\d\.\d+e\+0\d", label) else label
            yield place, pick(wanted, {"values": values, TARGET: label}, place)


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;," if mark in line), None)
    return [cell.strip().strip('"') for cell in line.split(separator)]
