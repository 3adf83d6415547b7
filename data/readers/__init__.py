"""One format a file, found by scanning. The file's name is the format's, for `data.format`.

A reader has `SUFFIXES`, in lower case and with their dots, and `read(path, wanted, options)`. That
yields each record's `Place` and its cells for the `wanted` columns, as texts, numbers or lists.
`options` are the job's `Columns`. It finds columns with `pick` or `find_columns` of `table.py`,
whose error for a missing one is how callers learn the header. A bad record raises `InputError`.

It imports its library only when it reads, as all of them are loaded before a job is checked. It may
also have:

- `INPUT`, a list, and `TARGET`, where the format itself says which columns those are, and
  `TEXT_TARGET`, where a task that writes text has another.
- `HIDES_IN` and `looks_like(lines)`, for other endings that it comes under. "" is an unknown one.
  These need `INPUT`.
- `members(path, options)`, all the files that it opens, where that is not just `path`.
- `top_rows(path, options)`, where a table may lack its header.
- `IS_PADDED`, where it holds only sequences of one length.
- `IS_HEAVY`, where its library is too slow or too frail for a job's first check.
"""

import importlib
import pkgutil
from itertools import islice
from pathlib import Path
from types import ModuleType

from recurra.data.columns import Columns
from recurra.data.table import filled_lines, suffix_of
from recurra.errors import InputError, excerpt, suggest

READERS = {
    module.name: importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
}
BY_SUFFIX = {suffix: reader for reader in READERS.values() for suffix in reader.SUFFIXES}

_LINES_LOOKED_AT = 20


def reader_for(path: Path, options: Columns) -> ModuleType:
    if options.format in (None, "media") and READERS["media"].kind_in(path):
        return READERS["media"]
    # A model that was trained on a file a record reads a lone file so too.
    is_a_record = options.input == READERS["folders"].INPUT and options.target is None
    if path.is_dir() or (is_a_record and suffix_of(path) in (".txt", ".npy")):
        return READERS["folders"]
    if options.format:
        if options.format not in READERS:
            raise InputError(f"data.format: {suggest(options.format, READERS)}")
        return READERS[options.format]
    suffix = suffix_of(path)
    if suffix[1:] in options.names() and (
        suffix not in BY_SUFFIX or len(READERS["parallel"].members(path, options)) > 1
    ):
        return READERS["parallel"]
    if suffix == ".xls":
        raise InputError(f"{path.name} is in Excel's old format. Save it as .xlsx.")
    is_plain = options.target_form == "future"  # No format with labels holds series to forecast.
    if not is_plain and (
        reader := _hidden_in(path, suffix if suffix in BY_SUFFIX else "", options)
    ):
        return reader
    if suffix == ".txt" and len(options.names()) <= 1 and not _starts_with_header(path, options):
        return READERS["text"]
    if suffix not in BY_SUFFIX:
        raise InputError(
            f"Cannot tell the format of {path.name}. Set data.format to one of "
            f"{', '.join(READERS)}, or use a file ending in {', '.join(sorted(BY_SUFFIX))}."
        )
    return BY_SUFFIX[suffix]


def _hidden_in(path: Path, suffix: str, options: Columns) -> ModuleType | None:
    candidates = [
        reader
        for reader in READERS.values()
        if suffix in getattr(reader, "HIDES_IN", ()) and options.input in (None, reader.INPUT)
    ]
    lines = _first_lines(path, options) if candidates else []
    found = next((reader for reader in candidates if lines and reader.looks_like(lines)), None)
    may_be_plain = suffix == ".txt" and len(options.names()) == 1 and not options.target
    if found is READERS["trec"] and may_be_plain and not found.has_known_labels(lines):
        raise InputError(
            f"Each line of {path.name} starts like {excerpt(lines[0].split()[0])}, which could be "
            "a label or a part of the text. Set data.format to text, or to trec for labels."
        )
    return found


def _starts_with_header(path: Path, options: Columns) -> bool:
    """A sentence can start with a column's name and a comma, but most rows are then not as wide."""
    if options.header:
        return True
    first, *others = READERS["csv"].top_rows(path, options) or [[]]
    is_table = len(first) == 1 or 2 * sum(len(row) == len(first) for row in others) > len(others)
    return is_table and any(name in first for name in options.names())


def _first_lines(path: Path, options: Columns) -> list[str]:
    return [line for _, line in islice(filled_lines(path, options.encoding), _LINES_LOOKED_AT)]
