"""From a job's paths to files, and from files to tables of bounded size."""

import glob
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns, StepColumns, plain_name
from recurra.data.patterns import fields_of
from recurra.data.readers import BY_SUFFIX, media, reader_for
from recurra.data.readers.folders import is_visible
from recurra.data.table import MissingColumnError, Records, Table, suffix_of
from recurra.data.urls import shown
from recurra.errors import InputError
from recurra.media import kind_named

ROWS_IN_TABLE = 32_768
_BYTES_IN_TABLE = 64 << 20
_PROSE = (".txt", ".md", "")
_MASK_NAMES = ("mask", "masks")
_LENGTH_NAMES = ("length", "lengths", "lens", "seq_len", "seq_lens", "seq_length", "seq_lengths")


def find_files(pattern: Path, folder: Path = Path()) -> list[Path]:
    """What a file, a glob or a folder stands for. One of classes or media stands for itself."""
    pattern = pattern.expanduser()
    path = (folder / pattern).absolute()
    if path.is_file():
        return [path]
    if path.is_dir():
        return _in_folder(path)
    # Path.glob takes no absolute pattern.
    matches = sorted(glob.glob(str(pattern), root_dir=folder, recursive=True))  # noqa: PTH207
    files = [(folder / match).absolute() for match in matches if (folder / match).is_file()]
    if not files:
        raise InputError(f"There is no file {path}. Check the path.")
    if any(map(kind_named, files)):  # A text is then a transcript or a note.
        return [file for file in files if not is_prose(file) and file.suffix != ".lab"]
    return files


def _in_folder(folder: Path) -> list[Path]:
    entries = [entry for entry in sorted(folder.iterdir()) if is_visible(Path(entry.name))]
    files = [entry for entry in entries if entry.is_file() and suffix_of(entry) in BY_SUFFIX]
    # Beside tables or classes, a text file is a note about them.
    tables = [file for file in files if suffix_of(file) != ".txt"]
    _refuse_tables_below(folder, set(map(suffix_of, tables)) or set(BY_SUFFIX) - {".txt"})
    if tables:
        return tables
    if any(entry.is_dir() for entry in entries) or media.kind_in(folder):
        return [folder]
    if not files:
        raise InputError(f"The folder {folder} holds no file ending in {', '.join(BY_SUFFIX)}.")
    return files


def _refuse_tables_below(folder: Path, suffixes: set[str]) -> None:
    """They may be more of the data, or old copies, or another split."""
    below = (file.relative_to(folder) for file in folder.glob("*/**/*"))
    if table := next((f for f in below if suffix_of(f) in suffixes and is_visible(f)), None):
        ending = suffix_of(table) + ".gz" * (table.suffix == ".gz")
        note = " A column that is only in folders' names is not read." * ("=" in str(table.parent))
        raise InputError(
            f"The folder {folder} has tables in subfolders, such as {table}. Name the files with a "
            f"glob: {folder / '**' / f'*{ending}'} takes all of them.{note}"
        )


def members(source: Path, columns: Columns) -> list[Path]:
    """The files that are opened to read it."""
    reader = reader_for(source, columns)
    return reader.members(source, columns) if hasattr(reader, "members") else [source]


def distinct(sources: Sequence[Path], columns: Columns) -> list[Path]:
    """Each of a set of parallel files stands for all of them, so only one is kept."""
    return list({tuple(members(source, columns)): source for source in sources}.values())


def is_heavy(source: Path, columns: Columns) -> bool:
    return getattr(reader_for(source, columns), "IS_HEAVY", False)


def is_prose(file: Path) -> bool:
    return file.is_file() and suffix_of(file) in _PROSE


def with_format_defaults(columns: Columns, file: Path) -> Columns:
    """Fills in the input and target where the format says which they are."""
    if columns.target_form == "future":  # It finds its columns as the series are read.
        return columns
    is_own_target = columns.target_form == "none"
    if (
        is_own_target
        and not (columns.format or columns.input or columns.kind == "roll")
        and is_prose(file)
    ):
        columns = columns.model_copy(update={"format": "passages"})
    reader = reader_for(file, columns)
    label = None if isinstance(columns, StepColumns) else getattr(reader, "TARGET", None)
    if columns.target_form == "text" and label not in fields_of(columns.pattern):
        label = getattr(reader, "TEXT_TARGET", label)
    named = {
        "input": columns.input or getattr(reader, "INPUT", None),
        "target": columns.target or label,
    }
    if is_own_target:
        del named["target"]
    if missing := [f"data.{key}" for key, column in named.items() if not column]:
        raise InputError(
            f"Set {' and '.join(missing)}: the job must name its columns of {file.name}, "
            "unless data.format names a format that has its own."
        )
    if any(name.endswith("..") for name in columns.names()):
        # Kept by name, as later files are read without the target or the group.
        others = [name for name in columns.names() if name not in (columns.input or [])]
        named["ignore"] = list(dict.fromkeys([*(columns.ignore or []), *others])) or None
    return columns.model_copy(update=named)


def column_names(file: Path, columns: Columns) -> list[str]:
    try:
        next(reader_for(file, columns).read(file, ["\0"], columns), None)  # No column is called so.
    except MissingColumnError as error:
        return error.header
    return []


def has_column(file: Path, name: str, columns: Columns) -> bool:
    try:
        next(reader_for(file, columns).read(file, [*(columns.input or []), name], columns), None)
    except MissingColumnError:
        return False
    return True


def first_table(file: Path, columns: Columns, rows: int) -> Table:
    return next(read_tables(file, columns, limit=rows))[0]


def read_tables(
    file: Path, columns: Columns, is_name_shared: bool = False, limit: int | None = None
) -> Iterator[tuple[Table, Columns]]:
    """The file's records, or its first `limit`, in parts, each with the file's own columns."""
    own, is_empty = _as_in(file, columns), True
    records = islice(reader_for(file, columns).read(file, own.names(), own), limit)
    while (table := _next_table(records, own.names())).places:
        if is_name_shared:
            table.places = [p._replace(file=shown(file.parent / p.file)) for p in table.places]
        is_empty = False
        yield table, own
    if is_empty:
        raise InputError(f"{file.name} is empty: it holds no records. Add some, or leave it out.")


def _next_table(records: Records, names: Sequence[str]) -> Table:
    places, rows, size = [], [], 0
    for place, row in islice(records, ROWS_IN_TABLE):
        places.append(place)
        rows.append(row)
        for cell in row:
            size += len(cell) if type(cell) is str else _size(cell)
        if size > _BYTES_IN_TABLE:
            break
    return Table.of(names, places, rows)


def _size(cell: Any) -> int:
    """About what it takes in memory."""
    if isinstance(cell, list) and cell:
        return 32 * len(cell) * (len(cell[0]) + 2 if isinstance(cell[0], list | tuple) else 1)
    return 8 * getattr(cell, "size", 1)


def _as_in(file: Path, columns: Columns) -> Columns:
    """With the file's own mask and length, where the job names none.

    Padding that was taken for data would give wrong results without a word.
    """
    usual: dict[str, Sequence[str]] = {}
    if isinstance(columns, StepColumns) and columns.mask is None:
        usual["mask"] = _MASK_NAMES
    is_padded = getattr(reader_for(file, columns), "IS_PADDED", False)
    if is_padded and columns.length is None and not columns.series and columns.kind != "text":
        usual["length"] = _LENGTH_NAMES
    if not usual:
        return columns
    # Beside x_train, it is mask_train.
    words = plain_name((columns.input or [""])[0]).split("_")
    forms = [f"{{name}}_{words[-1]}", f"{words[0]}_{{name}}"] * (len(words) > 1) + ["{name}"]
    unused = set(map(plain_name, column_names(file, columns))) - set(
        map(plain_name, columns.names())
    )
    for key, names in usual.items():
        spellings = (form.replace("{name}", name) for form in forms for name in names)
        columns = columns.model_copy(
            update={key: next((s for s in spellings if s in unused), None)}
        )
    return columns
