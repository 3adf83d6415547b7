"""CSV and TSV. Every cell stays text, so `NA` is a word and `007` is not `7`."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, tee
from pathlib import Path

from recurra.data import grid
from recurra.data.columns import Columns
from recurra.data.table import Place, Records, read_lines, too_long
from recurra.errors import InputError
from recurra.limits import MAX_RECORD_CHARACTERS

SUFFIXES = (".csv", ".tsv", ".tab", ".txt")

_SEPARATORS = "\t;|,"  # The comma is last, as it is also found inside texts and numbers.
_QUOTED_CELL = re.compile(r' *"(?:[^"]|"")*+"')
_TOP_CHARACTERS = 1 << 20

# A cell may hold a whole sequence, and the default limit is 128 kB.
csv.field_size_limit(MAX_RECORD_CHARACTERS)


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    lines = read_lines(path, options.encoding)
    top = _top(lines)
    if not "".join(top).strip():
        return
    separator = _separator(top, wanted)
    # Line by line where a title may stand, as that need not close its quotes.
    head = [_loosely([line], separator)[0] for line in top[: grid.LINES_ABOVE_HEADER + 1]]
    is_named = any(grid.names_found(wanted, row) for row in head)
    first_rows = head if is_named and not wanted[0][:1].isdecimal() else _loosely(top, separator)
    if not any("".join(row).strip() for row in first_rows):
        return
    header = grid.find_header(first_rows, wanted, options, path.name)
    lines = chain(top[header.rows_taken :], lines)
    if separator == "\t":
        lines = _with_stray_quotes_escaped(lines, len(header.names))
    rows = _rows(lines, separator, Place(path.name, header.rows_taken + 1))
    yield from grid.records(rows, header, wanted, Place(path.name, header.rows_taken or 1), options)


def top_rows(path: Path, options: Columns) -> list[list[str]]:
    top = _top(read_lines(path, options.encoding))
    return [row for row in _loosely(top, _separator(top, [])) if "".join(row).strip()]


def _top(lines: Iterator[str]) -> list[str]:
    top, size = [], 0
    for line in islice(lines, grid.TOP_ROWS):
        top.append(line)
        size += len(line)
        if size > _TOP_CHARACTERS and len(top) > 2:
            break
    return top


def _rows(lines: Iterator[str], separator: str, place: Place) -> Iterator[tuple[Place, list[str]]]:
    file, first = place
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            yield place, row
            place = Place(file, first + rows.line_num)
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_long(place) from None
        raise InputError(
            f"{place}: a quoted cell does not end with its quote. Put the whole cell in "
            'quotes, and write each quote inside it twice ("").'
        ) from None


def _loosely(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return rows or [[]]


def _separator(top: Sequence[str], wanted: Sequence[str]) -> str:
    """The one that finds the most wanted names, and then cuts the most rows alike."""
    names = [column for column in wanted if not column[:1].isdecimal()]

    def merit(separator: str) -> tuple[int, float]:
        head = (_loosely([line], separator)[0] for line in top[: grid.LINES_ABOVE_HEADER + 1])
        found, width = max(((grid.names_found(names, r), len(r)) for r in head), default=(0, 0))
        widths = Counter(len(row) for row in _loosely(top, separator) if row)
        usual, count = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
        # Where none cuts the header or the usual row, the file is one column, quoted as for commas.
        return found, count if (width if found else usual) > 1 else 0.5 * (separator == ",")

    return max(_SEPARATORS, key=merit)


def _with_stray_quotes_escaped(lines: Iterator[str], width: int) -> Iterator[str]:
    """Many TSV files use no quoting. A full line before another full line is a whole record."""
    in_quotes = False
    (lines,) = tee(lines, 1)  # So that a copy can look ahead.
    for line in lines:
        if '"' not in line:
            yield line
            continue
        following = next(filter(str.strip, tee(lines)[1]), "")
        if not in_quotes and all(t.count("\t") == width - 1 for t in (line, following or line)):
            yield "\t".join(map(_quoted, line.rstrip("\r\n").split("\t")))
        else:
            in_quotes ^= line.count('"') % 2 == 1
            yield line


def _quoted(cell: str) -> str:
    return cell if _QUOTED_CELL.fullmatch(cell) else '"' + cell.replace('"', '""') + '"'
