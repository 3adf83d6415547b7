"""A folder for each class, with a file for each record: a `.txt` text or a `.npy` sequence."""

from collections.abc import Sequence
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.table import Place, Records, open_text, pick, suffix_of
from recurra.errors import InputError
from recurra.limits import MAX_CHARACTERS

SUFFIXES = ()
INPUT = ["content"]
TARGET = "label"

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


def members(path: Path, options: Columns) -> list[Path]:
    if path.is_file():
        return [path]
    classes = (folder for folder in sorted(path.iterdir()) if folder.is_dir())
    files = (file for folder in classes for file in sorted(folder.rglob("*")) if file.is_file())
    return [file for file in files if is_visible(file.relative_to(path))]


def is_visible(path: Path) -> bool:
    """Not what an editor or the system left there."""
    return not any(part.startswith((".", "~$")) or part.lower() in _LITTER for part in path.parts)


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    name = options.input[0] if options.input else INPUT[0]
    for file in members(path, options):
        relative = file.relative_to(path)
        place = Place(file.relative_to(path.parent).as_posix(), 1)
        if file.suffix.lower() == ".npy":
            content = place.file  # As a table beside the folder would list it.
        elif (
            suffix_of(file) in (".txt", ".md") or suffix_of(file)[1:].isdecimal() or not file.suffix
        ):
            with open_text(file, options.encoding, None) as text:
                content = text.read(MAX_CHARACTERS + 3).rstrip("\n")
        else:
            raise InputError(f"{place.file} is neither a .txt nor a .npy file. Move it elsewhere.")
        label = {TARGET: relative.parts[0]} if relative.parts else {}
        yield place, pick(wanted, {name: content} | label, place)
