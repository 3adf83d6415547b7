"""CoNLL: a token a line with its tag last, and blank lines between sentences. # is a token."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.table import Place, Records, pick, read_lines
from recurra.errors import InputError
from recurra.limits import MAX_STEPS

SUFFIXES = (".conll", ".iob", ".iob2", ".bio")
HIDES_IN = (".tsv", ".txt", "")
INPUT = ["tokens"]
TARGET = "tags"


def looks_like(lines: Sequence[str]) -> bool:
    rows = list(map(_cells, lines))
    is_tag = (row[-1] == "O" or row[-1][:2] in ("B-", "I-", "E-", "S-") for row in rows)
    return min(map(len, rows)) > 1 and all(is_tag)


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    width = 0
    for place, lines in sentences(path, options.encoding):
        rows = list(map(_cells, lines))
        width = width or len(rows[0])
        for offset, row in enumerate(rows):
            if len(row) != width:
                raise InputError(
                    f"{place._replace(line=place.line + offset)}: the line has {len(row)} columns, "
                    f"and the first has {width}. Give every token its tags."
                )
        if rows := [row for row in rows if row[0] != "-DOCSTART-"]:
            columns = list(map(list, zip(*rows, strict=True)))
            record = {"tokens": columns[0]} | ({TARGET: columns[-1]} if width > 1 else {})
            numbered = {str(number): column for number, column in enumerate(columns, start=1)}
            yield place, pick(wanted, record | numbered, place)


def sentences(path: Path, encoding: str) -> Iterator[tuple[Place, list[str]]]:
    block: list[str] = []
    place = Place(path.name, 1)
    for number, line in enumerate(read_lines(path, encoding), start=1):
        if line.strip():
            block.append(line.rstrip("\r\n"))
            if len(block) > 2 * MAX_STEPS:  # Some lines of CoNLL-U are no tokens.
                raise InputError(
                    f"{place}: the sentence is over the limit of {MAX_STEPS:,} tokens. Put a "
                    "blank line after each sentence."
                )
            continue
        if block:
            yield place, block
        block, place = [], Place(path.name, number + 1)
    if block:
        yield place, block


def _cells(line: str) -> list[str]:
    cells = line.rstrip("\t ").split("\t" if "\t" in line else " ")
    return [cell.strip(" ") for cell in cells if cell or "\t" in line]
