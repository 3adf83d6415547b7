"""CSV in which a spreadsheet takes no text for a formula."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

Records = Sequence[Mapping[str, Any]]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(path: Path, records: Records) -> None:
    with csv_writer(path) as write:
        write(records)


@contextmanager
def csv_writer(path: Path) -> Iterator[Callable[[Records], None]]:
    """For records that come in parts."""
    # With a BOM, or Excel reads UTF-8 as its own code page. All is quoted, or one that splits at
    # semicolons would start a cell inside a text.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)

        def write(records: Records) -> None:
            if not file.tell():
                table.writerow(map(_cell, records[0]))
            table.writerows(map(_cell, record.values()) for record in records)

        yield write


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return orjson.dumps(value).decode()
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
