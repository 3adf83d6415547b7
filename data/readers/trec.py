"""Labelled lines: a label, a space and the text, as in TREC's `LOC:city Where...` and fastText."""

import re
from collections.abc import Sequence
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.table import Records, filled_lines, pick
from recurra.errors import InputError

SUFFIXES = (".label",)
HIDES_IN = (".txt", "")
INPUT = ["text"]
TARGET = "label"

_PREFIX = "__label__"
_OF_TREC = ("ABBR:", "DESC:", "ENTY:", "HUM:", "LOC:", "NUM:")
_MARKED = re.compile(rf"({_PREFIX}\S+|[A-Z]+:\w+)(\s|$)")


def looks_like(lines: Sequence[str]) -> bool:
    return all(map(_MARKED.match, lines))


def has_known_labels(lines: Sequence[str]) -> bool:
    """Unlike the RE: of a mail's subject."""
    return all(line.startswith((_PREFIX, *_OF_TREC)) for line in lines)


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    for place, line in filled_lines(path, options.encoding):
        label, text, *_ = *line.split(maxsplit=1), ""
        if text.startswith(_PREFIX):
            raise InputError(f"{place}: the line has several labels. Give it one.")
        fine = label.removeprefix(_PREFIX)
        coarse = fine.partition(":")[0] if fine == label else fine
        yield place, pick(wanted, {"text": text, TARGET: coarse, "fine_label": fine}, place)
