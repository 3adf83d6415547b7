"""From files to examples, as the job's columns say, a part at a time."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from recurra.data import cells, labels, tags, times
from recurra.data.cache import Cache
from recurra.data.columns import WHOLE_FILE, Columns, LabelColumns, StepColumns, TranscriptColumns
from recurra.data.examples import Example
from recurra.data.kinds import settle_kinds, settle_spelling
from recurra.data.listed_files import names_a_file, with_listed_files
from recurra.data.media_kinds import with_media_kinds
from recurra.data.series import Series
from recurra.data.sources import distinct, first_table
from recurra.data.step_targets import check_step_target, read_step_targets, target_of_each_row
from recurra.data.store import Examples
from recurra.data.table import ABSENT, Place, Table
from recurra.errors import InputError
from recurra.limits import MAX_CHARACTERS
from recurra.media import SUFFIXES as MEDIA
from recurra.media import music

Widths = dict[str, int | None]  # How many channels the `input` and the `target` have.

_ROWS_IN_HEAD = 2000


def read_examples(
    files: Sequence[Path],
    columns: Columns,
    widths: Widths | None = None,
    cache: Cache | None = None,
) -> tuple[Examples, Columns]:
    """The examples, and the columns with their kinds settled.

    Numbers must have the given `widths`, or else all the same. Without a cache, all stay in memory.
    """
    files, widths = distinct(files, columns), dict(widths or {})
    facts: dict[str, Any] = {"notes": []}

    def parts() -> Iterator[list[Example]]:
        has_tags = columns.target_form == "tags"
        settled = with_media_kinds(columns, files[0])
        head = _head(files, settled)
        settled = (tags.settle_layout if has_tags else settle_kinds)(head, settled)
        if isinstance(settled, TranscriptColumns) and str(settled.kind) == "text":
            raise InputError(
                f"{head.places[0]}: transcribe reads sound, images or numbers, but data.input "
                "holds text. Check it, or use translate."
            )
        if isinstance(settled, LabelColumns):
            settled = labels.with_multi_label(head, settled)
        for part in _parts(files, settled, facts["notes"]):
            for example in part if has_tags else ():
                tags.check_tags(example)
            if settled.kind == "numbers":
                _check_numbers(part, widths, settled.most_steps)
            yield part
        facts.update(columns=settled.model_dump(), widths=widths)

    entry = cache.entry(files, [columns, widths]) if cache else None
    examples = Examples.stored(parts, facts, entry)
    return examples, type(columns)(**examples.facts["columns"])


def _head(files: Sequence[Path], columns: Columns) -> Table:
    """The first records, which show what the columns hold."""
    head = first_table(files[0], columns, _ROWS_IN_HEAD)
    for name in columns.input or []:
        if columns.kind != "text" and names_a_file(head.cells[name][0]):
            head.cells[name] = next(with_listed_files(files[0], columns, limit=1))[0].cells[name]
    return head


def _parts(files: Sequence[Path], columns: Columns, notes: list[str]) -> Iterator[list[Example]]:
    # A file at a time, as each may count its ids from 1, and spell dates and numbers its own way.
    names = Counter(file.name for file in files)
    left_out: list[Place] = []
    has_records = False
    for file in files:
        own, series = None, Series(columns) if columns.series else None
        codes = tags.RowCodes(columns) if columns.target_form == "tags" else None
        for table, of_file in with_listed_files(file, columns, names[file.name] > 1):
            own = settle_spelling(table, own or of_file)
            if series:
                table.cells[WHOLE_FILE] = [file.name] * len(table.places)
                steps = (codes.steps if codes else _steps)(table, own)
                series.add(_examples(table, own, repeat(None)), *steps)
            elif (table := _with_transcripts(table, own, left_out)).places:
                has_records = True
                yield _records(table, own)
        for part in series.joined(notes) if series else ():
            if codes:
                codes.restore(part)
            yield part
    if left_out:
        finding = f"{left_out[0]} has no transcript beside it, as NAME.gt.txt or NAME.txt"
        if not has_records:
            raise InputError(
                f"{finding}, nor has any other file. Add them, list the files in a table, or set "
                "data.pattern if their names have the text."
            )
        notes.append(f"{finding}. The {len(left_out):,} such files are left out.")


def _with_transcripts(table: Table, columns: Columns, left_out: list[Place]) -> Table:
    if columns.kind not in MEDIA and columns.target_form != "sound":
        return table
    rows = zip(*(table.cells[name] for name in columns.names()), strict=True)
    is_kept = [all(cell is not ABSENT for cell in row) for row in rows]
    left_out += [place for place, kept in zip(table.places, is_kept, strict=True) if not kept]
    return table.where(is_kept)


def _records(table: Table, columns: Columns) -> list[Example]:
    inputs = columns.input or []
    if columns.kind in MEDIA:
        decode = _roll if columns.kind == "roll" else _decoded
        return _examples(table, columns, cells.parse_column(table, inputs[0], decode))
    if columns.kind == "text":
        texts = zip(
            *(cells.parse_column(table, n, _text_parser(columns)) for n in inputs), strict=True
        )
        return _examples(table, columns, texts)
    lengths = _optional(table, columns.length, cells.count)
    parse = partial(cells.steps, decimal=columns.decimal)
    examples = _examples(table, columns, cells.parse_channels(table, inputs, parse, lengths))
    if isinstance(columns, StepColumns) and columns.target:
        targets = read_step_targets(table, columns, parse, lengths)
        for example, target in zip(examples, targets, strict=True):
            example.target = target
    elif columns.target_form == "tags" and columns.target:
        for example, length in zip(examples, lengths, strict=True):
            example.target = example.target[:length]
    return examples


def _decoded(cell: Any) -> Any:
    if not isinstance(cell, bytes) and getattr(cell, "ndim", 0) != 4:
        raise ValueError("it names no media file. List such files in a CSV, JSON or Parquet table.")
    return cell


def _roll(cell: Any) -> np.ndarray:
    with suppress(ValueError, TypeError, RecursionError):
        cell = json.loads(cell)
    return music.from_steps(cell)


def _text_parser(columns: Columns) -> Callable[[Any], str]:
    if columns.target_form == "tags":
        return partial(tags.tokens_in, has_tags=bool(columns.target))
    if columns.format == "passages":
        # Even one of nothing but spaces is part of the text.
        return lambda cell: cell if str(cell).isspace() else _short_text(cell)
    return _short_text


def _targets(table: Table, columns: Columns) -> list[Any]:
    """None where there is no target, or it is read with the steps."""
    match columns.target_form:
        case "label":
            return _optional(table, columns.target, cells.name)
        case "labels" if isinstance(columns, LabelColumns) and columns.target:
            return labels.read_labels(table, columns)
        case "amounts" if columns.target:
            parse = partial(_amount, decimal=columns.decimal)
            found = (cells.parse_column(table, name, parse) for name in columns.target_names())
            return list(zip(*found, strict=True))
        case "text":  # In a list, to tell it from a label.
            return _optional(table, columns.target, lambda cell: [_short_text(cell).strip()])
        case "sound":
            return _optional(table, columns.target, _decoded)
        case "tags" if not columns.series:
            return _optional(table, columns.target, tags.tags_in)
    return [None] * len(table.places)


def _steps(table: Table, columns: Columns) -> tuple[np.ndarray, np.ndarray | None]:
    """The input and any target of each row, where a row is a step."""
    targets = None
    if isinstance(columns, StepColumns) and columns.target:
        targets = target_of_each_row(table, columns)
    values = cells.parse_numbers(table, columns.input or [], columns.decimal)
    cells.check_size(values, table.places.__getitem__)
    return values, targets


def _examples(table: Table, columns: Columns, inputs: Any) -> list[Example]:
    targets = _targets(table, columns)
    named = (_optional(table, name, cells.identifier) for name in (columns.series, columns.group))
    parse_time = partial(times.seconds, order=columns.dates, decimal=columns.decimal)
    number = partial(_static_number, decimal=columns.decimal)
    static = [
        cells.parse_column(table, name, cells.category if columns.is_category(name) else number)
        for name in columns.static or []
    ]
    return list(
        map(
            Example,
            table.places,
            inputs,
            targets,
            *named,
            _optional(table, columns.time, parse_time),
            zip(*static, strict=True) if static else repeat(()),
        )
    )


def _optional(table: Table, column: str | None, parse: Callable[[Any], Any]) -> list[Any]:
    return cells.parse_column(table, column, parse) if column else [None] * len(table.places)


def _static_number(cell: Any, decimal: str | None) -> float:
    try:
        value = cells.number(cell, decimal)
    except ValueError as error:
        raise ValueError(f"{error} If it is a category, list it in data.categories.") from None
    if abs(value) > cells.LARGEST:
        raise ValueError("the value is infinite or beyond 3e38. Correct it, or leave it empty.")
    return value if value == value else cells.NAN  # One object, which tuples take as equal.


def _amount(cell: Any, decimal: str | None) -> float:
    if not abs(value := cells.number(cell, decimal)) <= cells.LARGEST:
        raise ValueError("the target is blank or infinite. Fill it in, or remove the record.")
    return value


def _short_text(cell: Any) -> str:
    text = cell if type(cell) is str and cell.isascii() and not cell.isspace() else cells.text(cell)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"the text is over the limit of {MAX_CHARACTERS:,} characters. Cut it up.")
    return text


def _check_numbers(examples: list[Example], widths: Widths, most_steps: int) -> None:
    """The first sequence that has any values sets the widths that are still open."""
    filled = (example.input.shape[1] for example in examples if example.input.size)
    channels = widths["input"] = widths.get("input") or next(filled, 1)
    if has_targets := isinstance(examples[0].target, np.ndarray):
        counted = (e.target.shape[1] for e in examples if not np.isnan(e.target).all())
        fallback = (max(example.target.shape[1] for example in examples) or 1,)
        widths["target"] = widths.get("target") or next(chain(counted, fallback))
    for example in examples:
        steps, width = example.input.shape
        if example.input.size and width != channels:
            raise InputError(
                f"{example.place}: each step has {width} channels, and {channels} are expected. "
                "Give every sequence the same channels, as [steps][channels]."
            )
        if steps > most_steps:
            raise InputError(
                f"{example.place}: the sequence has {steps:,} steps, over the limit of "
                f"{most_steps:,}. Cut it into shorter ones, or sample it less often."
            )
        if (np.abs(example.input) > cells.LARGEST).any():
            raise cells.infinite(example.place)
        example.input = example.input.reshape(-1, channels)
        if has_targets:
            check_step_target(example, widths["target"] or 1)
