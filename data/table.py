"""What every reader returns, and the pieces that they share."""

import codecs
import gzip
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import IO, Any, NamedTuple

from recurra.data.columns import plain_name
from recurra.errors import InputError, suggest
from recurra.limits import MAX_RECORD_CHARACTERS


class Place(NamedTuple):
    """Where a record starts."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


class Row(Place):
    """A place in a source that has no lines."""

    def __str__(self) -> str:
        return f"{self.file}, row {self.line}"


class Whole(Place):
    """A record that is all of its file."""

    def __str__(self) -> str:
        return self.file


class _Absent(str):
    """A blank that differs from an empty cell."""


ABSENT = _Absent()  # A transcript that is not there, which leaves its record out.


class MissingColumnError(InputError):
    def __init__(self, message: str, header: Sequence[str]) -> None:
        super().__init__(message)
        self.header = list(header)


Records = Iterator[tuple[Place, list[Any]]]  # Each with a cell for every wanted column.


@dataclass
class Table:
    """Some records of a file: the wanted columns, under the names that they were asked for by."""

    cells: dict[str, list[Any]]
    places: list[Place]

    @classmethod
    def of(cls, columns: Sequence[str], places: list[Place], rows: list[list[Any]]) -> "Table":
        return cls({name: [row[n] for row in rows] for n, name in enumerate(columns)}, places)

    def part(self, rows: slice) -> "Table":
        return Table({name: cells[rows] for name, cells in self.cells.items()}, self.places[rows])

    def where(self, is_kept: Sequence[bool]) -> "Table":
        cells = {name: list(compress(each, is_kept)) for name, each in self.cells.items()}
        return Table(cells, list(compress(self.places, is_kept)))


def unzipped_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix_of(path: Path) -> str:
    return unzipped_name(path).suffix.lower()


@contextmanager
def opened(path: Path, mode: str = "rb", **options: Any) -> Iterator[IO[Any]]:
    try:
        with (open if unzipped_name(path) == path else gzip.open)(path, mode, **options) as file:
            yield file  # type: ignore[misc]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is not whole gzip ({error}). Compress it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


@contextmanager
def open_text(path: Path, encoding: str, newline: str | None = "") -> Iterator[IO[str]]:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with opened(path, "rt", encoding=codec, newline=newline) as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding} text. Save it as UTF-8, or set data.encoding "
            "(such as cp1252 or utf-16)."
        ) from None


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """With their endings. One that is too long is refused before it is all in memory."""
    with open_text(path, encoding) as file:
        number = 0
        while line := file.readline(MAX_RECORD_CHARACTERS + 1):
            number += 1
            if len(line) > MAX_RECORD_CHARACTERS:
                raise too_long(Place(path.name, number))
            yield line.removeprefix("\ufeff")  # Files joined end to end keep their BOMs.


def filled_lines(path: Path, encoding: str) -> Iterator[tuple[Place, str]]:
    """Those that are not blank, stripped."""
    name = path.name
    for number, line in enumerate(read_lines(path, encoding), start=1):
        if text := line.strip():
            yield Place(name, number), text


def too_long(place: Place) -> InputError:
    return InputError(
        f"{place}: the record is over the limit of {MAX_RECORD_CHARACTERS:,} characters. Check "
        "the file's format, or cut the record into shorter ones."
    )


def find_columns(wanted: Sequence[str], header: Sequence[str], place: Place | str) -> list[int]:
    """The position in `header` of each wanted column."""
    positions = []
    for column in wanted:
        matches = [i for i, name in enumerate(header) if name == column] or [
            i for i, name in enumerate(header) if plain_name(name) == plain_name(column)
        ]
        if not matches:
            message = f"{place}: there is no column {column!r}. {suggest(column, header)}"
            raise MissingColumnError(message, header)
        if len(matches) > 1:
            raise InputError(f"{place}: several columns are called {column!r}. Rename all but one.")
        positions.append(matches[0])
    return positions


def pick(wanted: Sequence[str], record: Mapping[str, Any], place: Place | str) -> list[Any]:
    """The wanted cells of a record that names its own."""
    try:
        return [record[name] for name in wanted]
    except KeyError:
        cells = list(record.values())
        return [cells[position] for position in find_columns(wanted, list(record), place)]


def from_columns(wanted: Sequence[str], columns: Sequence[Sequence[Any]], file: str) -> Records:
    """The records of a file that keeps each column whole."""
    if len(set(map(len, columns))) > 1:
        sizes = ", ".join(f"{n!r} has {len(c):,}" for n, c in zip(wanted, columns, strict=True))
        raise InputError(f"{file}: {sizes} records. Give each the same, on its first axis.")
    for row, cells in enumerate(zip(*columns, strict=True), start=1):
        yield Row(file, row), list(cells)
