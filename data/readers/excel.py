"""Excel's `.xlsx`: the first sheet, or `data.sheet`, with the saved results of its formulas."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import date, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from recurra.data import grid
from recurra.data.columns import Columns, plain_name
from recurra.data.table import Records, Row, opened
from recurra.errors import InputError, suggest
from recurra.limits import MAX_ARRAY_BYTES

SUFFIXES = (".xlsx", ".xlsm")


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    rows = _rows(path, options.sheet)
    top = list(islice(rows, grid.TOP_ROWS))
    if not any(top):
        return
    header = grid.find_header(top, wanted, options, path.name)
    width = len(header.names)
    below = enumerate(chain(top[header.rows_taken :], rows), start=header.rows_taken + 1)
    # A note beside a table with a header is no fault, as no separator can have strayed.
    kept = slice(width if header.rows_taken else None)
    placed = ((Row(path.name, n), (r + [""] * (width - len(r)))[kept]) for n, r in below if r)
    yield from grid.records(placed, header, wanted, Row(path.name, header.rows_taken or 1), options)


def top_rows(path: Path, options: Columns) -> list[list[str]]:
    return [list(map(str, row)) for row in islice(_rows(path, options.sheet), grid.TOP_ROWS) if row]


def _rows(path: Path, sheet_name: str | None) -> Iterator[list[Any]]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # Of styles that it would lose on saving.
    with opened(path) as file:
        try:
            if sum(each.file_size for each in zipfile.ZipFile(file).infolist()) > MAX_ARRAY_BYTES:
                raise ValueError(f"it unpacks to over the limit of {MAX_ARRAY_BYTES >> 30} GiB")
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                sheet = _sheet(book, sheet_name, path)
                sheet.reset_dimensions()  # Some programs record them wrongly.
                for row in sheet.iter_rows(values_only=True):
                    cells = list(map(_cell, row))
                    while cells and cells[-1] == "":
                        cells.pop()
                    yield cells
        except InputError:
            raise
        except Exception as error:  # A damaged workbook raises errors of many kinds.
            raise InputError(f"Cannot read {path.name} ({error}). Save it as .xlsx.") from None


def _sheet(book: Any, name: str | None, path: Path) -> Any:
    sheets = {plain_name(sheet.title): sheet for sheet in book.worksheets}
    if name is None:
        return next(sheet for sheet in sheets.values() if sheet.sheet_state == "visible")
    if plain_name(name) not in sheets:
        raise InputError(f"{path.name} has no sheet {name!r}. {suggest(name, book.sheetnames)}")
    return sheets[plain_name(name)]


def _cell(value: Any) -> Any:
    if isinstance(value, time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, timedelta):
        return value.total_seconds()
    return "" if value is None else value.isoformat() if isinstance(value, date) else value
