"""Sound, image, video and MIDI files, one a record: alone, or at any depth in a folder.

Beside `file`, a record has the fields of `data.pattern` in its name and the `folder` that it lies
in at the top. That is also its `label`, and its `text` is in NAME.gt.txt or NAME.txt beside it.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.patterns import fields_in, fields_of
from recurra.data.readers.folders import is_visible
from recurra.data.table import ABSENT, MissingColumnError, Records, Whole, open_text, pick
from recurra.errors import InputError
from recurra.limits import MAX_CHARACTERS
from recurra.media import SUFFIXES as READ
from recurra.media import kind_named

SUFFIXES = ()
INPUT = ["file"]
TARGET = "label"
TEXT_TARGET = "text"

_FILES_LOOKED_AT = 200
_TRANSCRIPTS = (".gt.txt", ".txt", ".lab")
_MOST_WORDS_IN_NAMES = 10


def kind_in(path: Path) -> str | None:
    """Of a media file, or of most files in a folder but their transcripts."""
    if not path.is_dir():
        return kind_named(path)
    files = list(islice(_files_in(path), _FILES_LOOKED_AT))
    kinds = Counter(filter(None, map(kind_named, files))).most_common(1)
    return kinds[0][0] if kinds and 5 * kinds[0][1] >= len(files) else None


def labelling(path: Path, options: Columns) -> tuple[str | None, dict[str, str]]:
    """For `recurra init`: the likeliest target, and any data keys that it needs."""
    records = _records_in(path, options)
    if named := fields_of(options.pattern):
        return options.target or named[0], {}
    if any(map(_transcript_of, records[:_FILES_LOOKED_AT])):
        return TEXT_TARGET, {}
    if len({record.relative_to(path).parts[:1] for record in records if record.parent != path}) > 1:
        return TARGET, {}
    words = [record.stem.split("_") for record in records]
    is_spelt = len({word for each in words for word in each}) <= _MOST_WORDS_IN_NAMES
    if is_spelt and min(map(len, words)) > 3:
        return TEXT_TARGET, {"pattern": f"{{{TEXT_TARGET}}}"}
    starts = {record.stem.partition("_")[0] for record in records}
    is_labelled = all("_" in r.stem for r in records) and 1 < len(starts) <= len(records) / 3
    is_plain = not is_labelled or kind_in(path) == "roll"
    return (None, {}) if is_plain else (TARGET, {"pattern": f"{{{TARGET}}}_*"})


def members(path: Path, options: Columns) -> list[Path]:
    from recurra.media.video import frame_files

    records = _records_in(path, options)
    files = [f for each in records for f in (frame_files(each) if each.is_dir() else [each])]
    _, text = _file_and_text(options)
    reads_text = text in options.names() and text not in fields_of(options.pattern)
    return files + list(filter(None, map(_transcript_of, records if reads_text else [])))


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    named, (file, text) = fields_of(options.pattern), _file_and_text(options)
    labels = ["folder", *folder_labels(options)]
    for record in _records_in(path, options):
        place = Whole(record.relative_to(path.parent).as_posix(), 1)
        *folders, _ = record.relative_to(path).parts or (record.parent.name, "")
        cells = dict.fromkeys(labels, folders[0]) if folders else {}
        if lacking := [name for name in labels if name in wanted and name not in cells]:
            raise MissingColumnError(
                f"{place} has no {lacking[0]!r}. Sort the files into a folder for each class, list "
                "them in a table, or set data.pattern to their names' form, such as '{label}_*'.",
                [file],
            )
        cells[file] = place.file
        if text in wanted and text not in named:
            cells[text] = _text_of(record, options)
        if not set(wanted) <= cells.keys():
            cells |= _fields_in(record, options)
            if text in named:  # Names seldom have spaces.
                cells[text] = cells[text].replace("_", " ")
        yield place, pick(wanted, cells, place)


def folder_labels(options: Columns) -> set[str]:
    """The columns that hold a file's folder. A model of a table has its own name for the label."""
    named = fields_of(options.pattern)
    own = [] if named else options.target_names()[:1]
    return {TARGET, *own} - {*named, *_file_and_text(options)}


def _file_and_text(options: Columns) -> tuple[str, str]:
    """The names of those two columns, either of which may be the input."""
    given, target = (options.input or INPUT)[0], next(iter(options.target_names()), TARGET)
    if given in fields_of(options.pattern) or (given, target) == (TEXT_TARGET, INPUT[0]):
        return target, given
    return given, target if options.target_form == "text" else TEXT_TARGET


def _fields_in(record: Path, options: Columns) -> dict[str, str]:
    if (fields := fields_in(record, options.pattern)) is None:
        message = (
            f"{record.name} does not fit data.pattern, {options.pattern!r}. Rename or move it."
        )
        raise MissingColumnError(message, INPUT)
    return fields


def _files_in(folder: Path) -> Iterator[Path]:
    seen = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(root)) not in seen  # A link may lead back.
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and is_visible(Path(name)))
        yield from (Path(root, name) for name in sorted(names) if is_new and is_visible(Path(name)))


def _records_in(path: Path, options: Columns) -> list[Path]:
    """A video may be a folder of frames."""
    if not path.is_dir():
        return [path]
    kind = options.kind if options.kind in READ else kind_in(path)
    records: dict[Path, None] = {}
    for file in _files_in(path):
        if (found := kind_named(file)) == kind:
            records[file] = None
        elif (found, kind) == ("image", "video"):
            records[file.parent] = None
        elif found not in (None, "image") and kind in ("sound", "video"):
            # A cover or a note may be ignored, but this would be lost data.
            raise InputError(f"{file} is no {kind} file. Save it as {READ[kind][0]}, or move it.")
    with_files = {folder for record in records for folder in record.parents}
    return [record for record in records if record not in with_files]  # Not for a thumbnail.


def _transcript_of(record: Path) -> Path | None:
    """OCRopus and Kraken put NAME.gt.txt beside NAME.bin.png."""
    stems = dict.fromkeys([record.stem, record.name, Path(record.stem).stem])
    candidates = [f"{stem}{end}" for stem in stems for end in _TRANSCRIPTS]
    if Path(record.stem).suffix not in (".bin", ".nrm", ".dew"):
        candidates = candidates[: 2 * len(_TRANSCRIPTS)]
    return next(filter(Path.is_file, map(record.with_name, candidates)), None)


def _text_of(record: Path, options: Columns) -> str:
    if not (file := _transcript_of(record)):
        return ABSENT
    with open_text(file, options.encoding, None) as text:
        return text.read(MAX_CHARACTERS + 3).strip()
