"""Running text, such as a book. Its records follow each other and keep every character."""

from collections.abc import Sequence
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.table import Place, Records, open_text, pick

SUFFIXES = ()
INPUT = ["text"]

_SHORTEST, _LONGEST = 100, 2000
_FEWEST = 100  # So that a small file too can have its last tenth held out.


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    name = options.input[0] if options.input else INPUT[0]
    with open_text(path, options.encoding, newline=None) as file:
        size = min(_LONGEST, max(_SHORTEST, path.stat().st_size // _FEWEST))
        line, text = 1, file.read(size)
        while text:
            more = file.read(size)
            # After a line, or else before a word, so that no token is cut in two.
            end = text.rfind("\n") + 1 or max(text.rfind(" "), 0) or len(text)
            passage = text[:end] if more else text
            place = Place(path.name, line)
            yield place, pick(wanted, {name: passage}, place)
            line, text = line + passage.count("\n"), text[len(passage) :] + more
