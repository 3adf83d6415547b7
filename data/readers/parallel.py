"""Files that pair up line by line and differ in their ending, which is their column's name."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.table import MissingColumnError, Place, Records, read_lines, unzipped_name
from recurra.errors import InputError

SUFFIXES = ()


def members(path: Path, options: Columns) -> list[Path]:
    return [file for name in options.names() if (file := _beside(path, name))]


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    files = []
    for name in wanted:
        if not (file := _beside(path, name)):
            stem = unzipped_name(path).stem
            message = f"There is no file {stem}.{name} beside {path.name}, for that column."
            raise MissingColumnError(message, endings(path))
        files.append(file)
    columns = zip_longest(*(read_lines(file, options.encoding) for file in files))
    for number, lines in enumerate(columns, start=1):
        cells = [(line or "").strip() for line in lines]
        if any(cells) and None in lines:
            raise InputError(
                f"{files[lines.index(None)].name} ends before line {number:,}, and the files "
                "beside it go on. Give each one line for every record."
            )
        if any(cells):
            yield Place(files[0].name, number), cells


def _beside(path: Path, name: str) -> Path | None:
    stem = unzipped_name(path).stem
    files = (path.parent / f"{stem}.{name}{ending}" for ending in ("", ".gz"))
    return next((file for file in files if file.parent == path.parent and file.is_file()), None)


def endings(path: Path) -> list[str]:
    names = map(unzipped_name, sorted(path.parent.iterdir()))
    stem = unzipped_name(path).stem
    return list(dict.fromkeys(n.suffix[1:] for n in names if n.stem == stem and n.suffix))
