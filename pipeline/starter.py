"""Writes a commented job file for some data."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from recurra.data.columns import SPLITS, Columns
from recurra.data.readers import BY_SUFFIX
from recurra.data.sources import find_files
from recurra.data.survey import SPLIT_WORDS, Survey, survey
from recurra.data.table import suffix_of
from recurra.data.urls import S3, is_url, shown
from recurra.errors import InputError, excerpt
from recurra.pipeline.job_file import parse_columns
from recurra.pipeline.s3.mirror import Mirror
from recurra.pipeline.s3.snapshots import urls_in_errors
from recurra.pipeline.split_files import Shards, find_splits, namesakes, shortened
from recurra.pipeline.tasks import Undecided, task_module, task_names

_MEANINGS = {
    "train": "A file, a folder or a glob, relative to this file.",
    "validation": "Chooses the best epoch.",
    "test": "Only scored, never trained or tuned on.",
    "input": "What the model reads.",
    "target": "What it learns to give.",
    "series": "Says which sequence a row belongs to.",
    "time": "Orders the rows of a sequence.",
    "pattern": "Where the files' names hold their columns.",
    "kind": "Readings are numbers, and token ids are text.",
    "header": "The first row is a record, so columns go by position, from 1.",
}
_FURTHER = """
# The defaults suit the data. docs/reference.md has every key, such as:
# model: {cell: gru, units: 64, layers: 2}
# training: {epochs: 20, max_minutes: 10}
"""


@urls_in_errors()
def start_job(_: object, data: str, output: str | None, overrides: Sequence[str]) -> dict[str, Any]:
    """Writes the job. Returns its `path`, its keys as `job`, and the keys `to_fill_in`."""
    options = parse_columns(Columns, {}, overrides)
    mirror = Mirror()
    source = _copied(Path(data), mirror) if is_url(data) else Path(data).expanduser().absolute()
    files = find_splits(source, options)
    first, *others = (find_files(files[split][0][0])[0] for split in SPLITS if split in files)
    found = survey(first, options, others)
    found.named_column = suffix_of(source)[1:] if source.is_file() else None
    task, proposed = _proposal(found)
    name = _name_of(source)
    path = Path(output or f"{name}.yaml").expanduser().absolute()
    keys: dict[str, Any] = {split: _paths(path.parent, each) for split, each in files.items()}
    keys |= found.keys | proposed | options.model_dump(exclude_unset=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(_lines(name, task, keys, found)))
    except FileExistsError:
        raise InputError(f"{path} exists. Remove it, or choose another with --output.") from None
    open_keys = {"task": task} | {f"data.{key}": value for key, value in keys.items()}
    return {
        "path": str(path),
        "job": yaml.safe_load(path.read_text(encoding="utf-8")),
        "to_fill_in": {k: v.choices for k, v in open_keys.items() if isinstance(v, Undecided)},
    }


def _copied(url: Path, mirror: Mirror) -> Path:
    """With what lies beside it and may be another split, or a parallel file."""
    entries = mirror.beside(url)
    unknown = [suffix_of(entry)[1:] for entry in entries if suffix_of(entry) not in BY_SUFFIX]
    for each in [url, *namesakes(url, entries)]:
        mirror.add(each, [] if suffix_of(url) in BY_SUFFIX else unknown)
    return mirror.folder / url


def _proposal(found: Survey) -> tuple[str | Undecided, dict[str, Any]]:
    """That of the one task which fits."""
    proposals = {task: task_module(task, "proposal").propose(found) for task in task_names()}
    fitting = {task: keys for task, keys in proposals.items() if keys}
    if len(fitting) == 1:
        return next(iter(fitting.items()))
    names = Undecided([column.name for column in found.columns])
    return Undecided(list(fitting or proposals)), {"input": names, "target": names}


def _paths(folder: Path, candidates: list[Shards]) -> list[str] | Undecided:
    spelt = [[_from(folder, path) for path in shortened(shards)] for shards in candidates]
    return spelt[0] if len(spelt) == 1 else Undecided([path for each in spelt for path in each])


def _name_of(data: Path) -> str:
    for stem in (data.name.partition(".")[0], data.parent.name):
        words = [w for w in re.findall("[a-z0-9]+", stem.lower()) if w not in SPLIT_WORDS["train"]]
        if words and words != ["data"]:
            return "-".join(words)[:100]
    return "model"


def _from(folder: Path, path: Path) -> str:
    """Relative where the data lies with the job, so that the two can move together."""
    if S3 in path.parts:
        return shown(path)
    path = Path(os.path.normpath(path))
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _lines(name: str, task: str | Undecided, keys: dict[str, Any], found: Survey) -> Iterator[str]:
    yield "# Check it with `recurra validate`, and run it with `recurra train`."
    yield _line("name", name, "Of the model, and of its URL.")
    yield _line("task", task, "")
    yield "data:"
    yield from (f"  {_line(key, value, _MEANINGS.get(key, ''))}" for key, value in keys.items())
    values = (value.choices if isinstance(value, Undecided) else value for value in keys.values())
    used = [each for value in values for each in (value if isinstance(value, list) else [value])]
    names = [column.name for column in found.columns]
    for first, _, last in [str(each).partition("..") for each in used]:
        if first in names and last in names:
            used += names[names.index(first) : names.index(last) + 1]
    others = [
        column.name
        for column in found.columns
        if column.name not in used and column.values and not (column.is_id or column.is_time)
    ]
    if 0 < len(others) <= 10:
        yield f"  # static: {_yaml(others)}  # Unused. Add any that is known before the target."
    if found.of_other_splits and not found.columns[0].is_music:  # Its other splits are read.
        unread = _yaml(found.of_other_splits)
        yield f"  # Not read: {unread}. Each split needs its own file, with training's names."
    yield _FURTHER


def _line(key: str, value: Any, comment: str) -> str:
    if isinstance(value, Undecided):
        choices = ", ".join(map(excerpt, value.choices[:20]))
        return f"{key}:  # FILL IN, from {choices}. {comment}".rstrip()
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return f"{key}: {_yaml(value)}" + (f"  # {comment}" if comment else "")


def _yaml(value: Any) -> str:
    """On one line, whatever a column's name holds."""
    texts = value if isinstance(value, list) else [value]
    style = None if all(str(text).isprintable() for text in texts) else '"'
    options: dict[str, Any] = {"default_flow_style": True, "allow_unicode": True, "width": 10**9}
    return yaml.safe_dump([value], default_style=style, **options).strip()[1:-1]
