"""CSV and TSV with a header. Every cell stays text, so `NA` is a word and `007` is not `7`."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path

from recurra.data.columns import plain_name
from recurra.data.table import Place, Records, find_columns, open_text
from recurra.errors import InputError

SUFFIXES = (".csv", ".tsv")

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_QUOTED_CELL = re.compile(r' *"(?:[^"]|"")*+"')

# A cell may hold a whole sequence, and the default limit is 128 kB.
csv.field_size_limit(2**31 - 1)


def read(path: Path, columns: Sequence[str], encoding: str) -> Records:
    with open_text(path, encoding) as file:
        top = list(islice(file, _LINES_ABOVE_HEADER + 1))
        if not "".join(top).strip():
            return
        header_index, separator, header = _find_header(top, columns)
        positions = find_columns(columns, header, Place(path.name, header_index + 1))
        lines: Iterator[str] = chain(top[header_index + 1 :], file)
        if separator == "\t":
            lines = _with_stray_quotes_escaped(lines, len(header))
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        place = Place(path.name, header_index + 2)
        try:
            for row in rows:
                if _is_record(row, header):
                    _check_width(row, header, max(positions), place)
                    yield place, [row[position] for position in positions]
                place = Place(path.name, header_index + 2 + rows.line_num)
        except csv.Error:
            raise InputError(
                f"{place}: a quoted cell does not end with its quote. Put the whole cell in "
                'quotes, and write each quote inside it twice ("").'
            ) from None


def _find_header(lines: Sequence[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line and separator that name the most wanted columns, which skips any title."""
    wanted = {plain_name(column) for column in columns}

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, bool, int, int]:
        index, _, names = candidate
        found = len(wanted & {plain_name(name) for name in names})
        # With nothing found, the error should list the columns and not the title.
        return found, not found and len(names) > 1, -index, len(names)

    return max(
        (
            (index, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            for index, line in enumerate(lines)
            for separator in _SEPARATORS
        ),
        key=merit,
    )


def _with_stray_quotes_escaped(lines: Iterator[str], width: int) -> Iterator[str]:
    """Many TSV files use no quoting. A full line before another full line is a whole record."""
    in_quotes = False
    for line, following in pairwise(chain(lines, [""])):
        is_whole = all(text.count("\t") == width - 1 for text in (line, following or line))
        if is_whole and not in_quotes and '"' in line:
            yield "\t".join(map(_quoted, line.rstrip("\r\n").split("\t")))
        else:
            in_quotes ^= line.count('"') % 2 == 1
            yield line


def _quoted(cell: str) -> str:
    return cell if _QUOTED_CELL.fullmatch(cell) else '"' + cell.replace('"', '""') + '"'


def _is_record(row: list[str], header: list[str]) -> bool:
    if len(row) == len(header) == 1:
        return True
    # Files joined end to end repeat their header.
    return bool("".join(row).strip()) and row != header


def _check_width(row: list[str], header: list[str], last_wanted: int, place: Place) -> None:
    if len(row) <= last_wanted or "".join(row[len(header) :]).strip():
        raise InputError(
            f"{place}: the row has {len(row)} cells, and the header has {len(header)}. Give it one "
            "cell for each column, with quotes around any that holds the separator."
        )
