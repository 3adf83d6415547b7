"""Plain text: each line that is not blank is a record."""

from collections.abc import Sequence
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.table import Records, filled_lines, pick

SUFFIXES = ()
INPUT = ["text"]


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    # Its one column answers to any name, so that it suits a model that was trained on a table.
    name = options.input[0] if options.input else INPUT[0]
    for place, line in filled_lines(path, options.encoding):
        yield place, pick(wanted, {name: line}, place)
