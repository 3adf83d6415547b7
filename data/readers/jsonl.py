"""JSON Lines: one object on each line."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.table import Place, Records, filled_lines, pick
from recurra.errors import InputError

SUFFIXES = (".jsonl", ".ndjson")

_REMEDY = 'Write one whole object on each line, such as {"text": "hello", "label": "greeting"}.'


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    for place, line in filled_lines(path, options.encoding):
        record = parse(line, place, _REMEDY)
        if not isinstance(record, dict) or not record:
            raise InputError(f"{place}: this is not a JSON object with keys. {_REMEDY}")
        yield place, pick(wanted, record, place)


def parse(text: str, place: Place, remedy: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        place = place._replace(line=place.line - 1 + getattr(error, "lineno", 1))
        cause = getattr(error, "msg", "it is nested too deep, or has too long a number")
        raise InputError(f"{place}: this is not valid JSON ({cause}). {remedy}") from None
