"""Sequences with a tag for each step: tokens in a list or a row each, and frames of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recurra.data import cells, lists
from recurra.data.columns import WHOLE_FILE, Columns
from recurra.data.examples import Example
from recurra.data.kinds import content_of, settle_kinds
from recurra.data.table import Table
from recurra.errors import InputError
from recurra.limits import MAX_CHARACTERS, TOKEN_END

UNLABELLED = ""
_SPELT_UNLABELLED = ("_", "-100")  # By CoNLL-U, and by Hugging Face's tools.


def settle_layout(table: Table, columns: Columns) -> Columns:
    """As `settle_kinds`. Where a row is a step and no column joins rows, the file is one series."""
    contents = [content_of(table.cells[name]) for name in columns.input or []]
    is_numbers = "number" in contents and set(contents) <= {"number", "empty"}
    if is_numbers and not columns.series and columns.kind != "text":
        columns = columns.model_copy(update={"series": WHOLE_FILE})
    if columns.series and (
        columns.kind == "text" or (set(contents) == {"words"} and not columns.kind)
    ):
        as_text = settle_kinds(table, columns.model_copy(update={"series": None, "kind": "text"}))
        columns = as_text.model_copy(update={"series": columns.series})
    else:
        columns = settle_kinds(table, columns)
    if columns.kind == "text" and len(columns.input or []) > 1:
        raise InputError("Tags belong to the tokens of one column. Name only that in data.input.")
    return columns


def tag(cell: Any) -> str:
    name = cells.category(cell)
    return UNLABELLED if name in _SPELT_UNLABELLED else name


def tags_in(cell: Any) -> list[str]:
    return list(map(tag, lists.items(cell)))


def tokens_in(cell: Any, has_tags: bool) -> str:
    """As the model takes them. Text without tags is left for the model to split."""
    tokens = lists.items(cell) if has_tags else lists.listed(cell)
    return cells.text(cell) if tokens is None else _marked(list(map(cells.text, tokens)))


def tokens_of(example: Example) -> list[str]:
    return example.input[0].split(TOKEN_END)[:-1]


def check_tags(example: Example) -> None:
    is_text = isinstance(example.input, tuple)
    if is_text and len(example.input[0]) > MAX_CHARACTERS:
        raise InputError(
            f"{example.place}: the text is over the limit of {MAX_CHARACTERS:,} characters. Cut it "
            "into sentences."
        )
    steps = example.input[0].count(TOKEN_END) if is_text else len(example.input)
    if example.target is not None and len(example.target) != steps:
        raise InputError(
            f"{example.place}: there are {steps:,} {'tokens' if is_text else 'steps'} and "
            f"{len(example.target):,} tags. Give each one a tag, with _ where it has none."
        )


class RowCodes:
    """Numbers for the tokens and tags of a table with a row a step, as `Series` joins numbers."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._codes: dict[str, int] = {}

    def steps(self, table: Table, columns: Columns) -> tuple[np.ndarray, np.ndarray | None]:
        inputs, target = columns.input or [], columns.target
        tags = self._coded(cells.parse_column(table, target, tag)) if target else None
        if columns.kind == "text":
            return self._coded(cells.parse_column(table, inputs[0], cells.text)), tags
        return cells.parse_numbers(table, inputs, columns.decimal), tags

    def restore(self, examples: Sequence[Example]) -> None:
        names = np.array(list(self._codes), object)
        for example in examples:
            if example.target is not None:
                example.target = names[example.target[:, 0].astype(int)].tolist()
            if self._columns.kind == "text":
                example.input = (_marked(names[example.input[:, 0].astype(int)].tolist()),)

    def _coded(self, names: Sequence[str]) -> np.ndarray:
        return np.array([[self._codes.setdefault(n, len(self._codes))] for n in names], float)


def _marked(tokens: Sequence[str]) -> str:
    return "".join(token.replace(TOKEN_END, " ") + TOKEN_END for token in tokens)
