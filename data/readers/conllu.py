"""CoNLL-U. Each field is a column, and so is each `# key = value` above a sentence."""

import re
from collections.abc import Sequence
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.readers.conll import sentences
from recurra.data.table import Records, pick
from recurra.errors import InputError

SUFFIXES = (".conllu",)
INPUT = ["tokens"]
TARGET = "tags"

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_ID = re.compile(r"\d+([-.]\d+)?\t")
_AS_WRITTEN = dict.fromkeys(_FIELDS, lambda cells, position: cells[position])


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    import conllu

    for place, lines in sentences(path, options.encoding):
        for offset, line in enumerate(lines):
            is_token = _ID.match(line) and line.rstrip().count("\t") == len(_FIELDS) - 1
            if not (is_token or line.startswith("#")):
                raise InputError(
                    f"{place._replace(line=place.line + offset)}: a token needs ten fields, with "
                    "its number first and a tab between each two. Write _ for an empty one."
                )
        (sentence,) = conllu.parse("\n".join(lines), field_parsers=_AS_WRITTEN)
        # Without the ranges, such as 1-2, that span words, and the empty nodes, such as 8.1.
        if words := [token for token in sentence if token["id"].isdecimal()]:
            fields = {field: [word.get(field, "_") for word in words] for field in _FIELDS}
            named = {"tokens": fields["form"], TARGET: fields["upos"]}
            yield place, pick(wanted, named | fields | sentence.metadata, place)
