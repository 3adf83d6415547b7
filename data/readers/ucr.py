"""The tables of the UCR archive: no header, and on each line a label and then one channel."""

import re
from collections.abc import Sequence
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.table import Records, filled_lines, pick

SUFFIXES = ()
HIDES_IN = (".tsv", ".csv", ".txt", "")
INPUT = ["values"]
TARGET = "label"

_READING = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|nan|", re.IGNORECASE)
_FEWEST_CELLS = 5


def looks_like(lines: Sequence[str]) -> bool:
    rows = list(map(_cells, lines))
    is_a_header = rows[0] == [str(n) for n in range(len(rows[0]))]  # As pandas writes one.
    is_numeric = all(_READING.fullmatch(cell) for row in rows for cell in row[1:1000])
    return is_numeric and not is_a_header and min(map(len, rows)) >= _FEWEST_CELLS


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
