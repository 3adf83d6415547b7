"""One JSON document: a list of objects, an object around such a list, or an object of columns."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.readers import jsonl
from recurra.data.table import Place, Records, Row, from_columns, open_text, pick
from recurra.errors import InputError
from recurra.limits import MAX_JSON_CHARACTERS

SUFFIXES = (".json",)

_REMEDY = 'Write a list of objects, such as [{"text": "hello", "label": "greeting"}].'
_OBJECT_ON_EACH_LINE = re.compile(r"\s*\{[^\n]*\}\s*\n\s*\{")


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    with open_text(path, options.encoding, None) as file:
        text = file.read(MAX_JSON_CHARACTERS + 1)
    if _OBJECT_ON_EACH_LINE.match(text):
        del text
        yield from jsonl.read(path, wanted, options)
    elif len(text) > MAX_JSON_CHARACTERS:
        raise InputError(
            f"{path.name} is over the limit of {MAX_JSON_CHARACTERS:,} characters for one JSON "
            "document. Save it as JSON Lines, which may have any size."
        )
    elif text.strip():
        yield from _records(jsonl.parse(text, Place(path.name, 1), _REMEDY), wanted, path.name)


def _records(document: Any, wanted: Sequence[str], file: str) -> Records:
    if isinstance(document, dict):
        lists = {key: value for key, value in document.items() if _holds_objects(value)}
        if len(lists) > 1:
            raise InputError(f"{file} has records under each of {list(lists)}. Save each apart.")
        if lists:
            (document,) = lists.values()
        elif {"columns", "data"} <= set(document):  # pandas's "split".
            columns, rows = _listed(document["columns"], file), _listed(document["data"], file)
            document = [dict(zip(map(str, columns), _listed(r, file), strict=False)) for r in rows]
        elif all(isinstance(each, dict) for each in document.values()) and _is_by_row(document):
            document = list(document.values())
        else:
            columns = _aligned(pick(wanted, document, file), file)
            yield from from_columns(wanted, columns, file)
            return
    for number, record in enumerate(_listed(document, file), start=1):
        place = Row(file, number)
        if not isinstance(record, dict):
            raise InputError(f"{place}: this is not a JSON object. {_REMEDY}")
        yield place, pick(wanted, record, place)


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_by_row(document: dict[str, Any]) -> bool:
    """pandas keys each column's cells by their row's number. Anything else keys whole records."""
    return not all(key.isdecimal() for each in document.values() for key in each)


def _aligned(columns: list[Any], file: str) -> list[list[Any]]:
    if all(isinstance(column, dict) for column in columns):
        rows = dict.fromkeys(key for column in columns for key in column)
        return [[column.get(row) for row in rows] for column in columns]
    return [_listed(column, file) for column in columns]


def _listed(value: Any, file: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{file} holds no list of records. {_REMEDY}")
    return value
