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
from recurra.data.table import ABSENT, Records, Whole, open_text, pick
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
# Left out without a word, as notes and covers are, these would be lost data.
_UNREAD = {
    "sound": (".m4a", ".aac", ".wma", ".amr", ".sph", ".au"),
    "image": (".gif", ".heic", ".jp2", ".pgm", ".pbm", ".avif"),
    "video": (".mpg", ".mpeg", ".wmv", ".flv", ".3gp"),
}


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
    starts = {record.stem.partition("_")[0] for record in records}
    is_labelled = all("_" in r.stem for r in records) and 1 < len(starts) <= len(records) / 3
    is_plain = not is_labelled or kind_in(path) == "roll"
    return (None, {}) if is_plain else (TARGET, {"pattern": f"{{{TARGET}}}_*"})


def members(path: Path, options: Columns) -> list[Path]:
    from recurra.media.video import frame_files

    records = _records_in(path, options)
    files = [f for each in records for f in (frame_files(each) if each.is_dir() else [each])]
    reads_text = options.target_form == "text" and options.target not in fields_of(options.pattern)
    return files + list(filter(None, map(_transcript_of, records if reads_text else [])))


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    named = fields_of(options.pattern)
    given, target = (options.input or INPUT)[0], next(iter(options.target_names()), TARGET)
    is_the_target = given in named or (given == TEXT_TARGET and target == INPUT[0])
    text = given if is_the_target else target if options.target_form == "text" else TEXT_TARGET
    for record in _records_in(path, options):
        place = Whole(record.relative_to(path.parent).as_posix(), 1)
        *folders, _ = record.relative_to(path).parts or (record.parent.name, "")
        cells = {}
        if folders:
            cells = dict.fromkeys(["folder", TARGET, *[target] * (text != target)], folders[0])
        elif target in wanted and target not in (*named, text) and not is_the_target:
            raise InputError(
                f"{place} has no {target!r}. Sort the files into a folder for each class, list "
                "them in a table, or set data.pattern to their names' form, such as '{label}_*'."
            )
        cells[target if is_the_target else given] = place.file
        if text in wanted and text not in named:
            cells[text] = _text_of(record, options)
        if not set(named).isdisjoint(wanted):
            cells |= fields_in(record, options.pattern)
            if text in named:  # No file name has room for spaces.
                cells[text] = cells[text].replace("_", " ")
        yield place, pick(wanted, cells, place)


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
        elif file.suffix.lower() in _UNREAD.get(str(kind), ()):
            raise InputError(f"{file} cannot be read. Save it as {READ[str(kind)][0]}, or move it.")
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
