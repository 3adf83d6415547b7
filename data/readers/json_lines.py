"""JSON Lines: one object on each line."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.data.table import Place, Records, find_columns, open_text
from recurra.errors import InputError

SUFFIXES = (".jsonl", ".ndjson")


def read(path: Path, columns: Sequence[str], encoding: str) -> Records:
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, start=1):
            if line.strip():
                place = Place(path.name, number)
                record = _parse(line, place)
                values = list(record.values())
                yield place, [values[i] for i in find_columns(columns, list(record), place)]


def _parse(line: str, place: Place) -> dict[str, Any]:
    remedy = 'Write one whole object on each line, such as {"text": "hello", "label": "greeting"}.'
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too deep or too long")
        raise InputError(f"{place}: this is not valid JSON ({cause}). {remedy}") from None
    if not isinstance(record, dict) or not record:
        raise InputError(f"{place}: this is not a JSON object with keys. {remedy}")
    return record
