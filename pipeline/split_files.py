"""Which files are training, validation and test data, by the words in their names."""

import re
from collections import defaultdict
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.readers import BY_SUFFIX
from recurra.data.readers.folders import is_visible
from recurra.data.survey import SPLIT_WORDS, format_of
from recurra.data.table import suffix_of
from recurra.errors import InputError

Shards = list[Path]

_TRAIN = re.compile(r"train(ing)?", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COUNTER = re.compile(r"(?<![a-z0-9])[0-9a-f]{16,}|\d+", re.IGNORECASE)  # Or a shard's hash.


def find_splits(data: Path, options: Columns) -> dict[str, list[Shards]]:
    """The candidates for each split, the likeliest first. More than one needs a choice."""
    if not data.is_dir():
        siblings = [[entry] for entry in _entries(data.parent)] if data.exists() else []
        return {"train": [[data]]} | _named_alike([data], siblings, by_shape=False)
    by_shape: dict[str, Shards] = defaultdict(list)
    for entry in _entries(data):
        by_shape[_shape(entry.name)].append(entry)
    groups = list(by_shape.values())
    # Within a word, as in "mytrain", it counts only beside "mytest".
    named = [g for g in groups if _says("train", g) or _named_alike(g, groups)]
    if not named:
        return {"train": [[data]]} | _named_alike(
            [data], [[e] for e in _entries(data.parent)], False
        )
    train = max(named, key=lambda g: (len(_named_alike(g, groups)), _is_known(g), g[0].is_dir()))
    rivals = [g for g in named if g is not train and _ending(g) == _ending(train)]
    splits = {"train": [train, *rivals]} | _named_alike(train, groups)
    for split in SPLIT_WORDS:
        others = [g for g in groups if split not in splits and g not in named and _says(split, g)]
        alike = [g for g in others if _ending(g) == _ending(train)]
        if found := alike or [g for g in others if _is_read_alike(g, train, options)]:
            splits[split] = found
    return {split: splits[split] for split in SPLIT_WORDS if split in splits}


def namesakes(data: Path, entries: list[Path]) -> list[Path]:
    """Those of `entries` that are its other splits, by their names alone."""
    found = _named_alike([data], [[entry] for entry in entries], by_shape=False)
    return [path for (shards,) in found.values() for path in shards]


def shortened(shards: Shards) -> list[Path]:
    """To a glob, where one matches these and no others."""
    folder, pattern = shards[0].parent, _COUNTER.sub("*", shards[0].name)
    is_plain = len(shards) > 1 and shards[0].is_file() and not re.search(r"[][*?]", str(shards[0]))
    return [folder / pattern] if is_plain and sorted(folder.glob(pattern)) == shards else shards


def _named_alike(
    train: Shards, groups: list[Shards], by_shape: bool = True
) -> dict[str, list[Shards]]:
    """Those whose name is training's with another split's word in its place."""
    key = _shape if by_shape else str.lower
    known = {key(group[0].name): group for group in groups}
    name = train[0].name
    return {
        split: [known[other]]
        for word in _TRAIN.finditer(name)
        for split, words in list(SPLIT_WORDS.items())[1:]
        for each in reversed(words)
        if (other := key(name[: word.start()] + each + name[word.end() :])) in known
    }


def _says(split: str, shards: Shards) -> bool:
    words = {re.sub("(set|data)$", "", word.lower()) for word in _WORD.findall(shards[0].name)}
    return not words.isdisjoint(SPLIT_WORDS[split])


def _is_read_alike(shards: Shards, train: Shards, options: Columns) -> bool:
    """For an unknown ending, by what the file holds."""
    if _is_known(shards) or shards[0].is_dir():
        return False
    try:
        return format_of(shards[0], options) == format_of(train[0], options) != "parallel"
    except InputError:
        return False


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in sorted(folder.iterdir()) if is_visible(Path(entry.name))]


def _shape(name: str) -> str:
    return _COUNTER.sub("*", name).lower()


def _ending(shards: Shards) -> str:
    return "/" if shards[0].is_dir() else suffix_of(shards[0])


def _is_known(shards: Shards) -> bool:
    return _ending(shards) in BY_SUFFIX
