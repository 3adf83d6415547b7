"""CSV in which a spreadsheet takes no text for a formula."""

import csv
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    # With a BOM, or Excel reads UTF-8 as its own code page. All is quoted, or one that splits at
    # semicolons would start a cell inside a text.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(map(_cell, records[0]))
        table.writerows(map(_cell, record.values()) for record in records)


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
