"""Examples of any number: in shards, on the disk if there are several, with an index in memory.

The index takes about 25 bytes a row, and answers what splitting and checking ask of all rows.
"""

import gc
import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np

from recurra.data.cache import Entry, built, key_of
from recurra.data.examples import Example, hash_of
from recurra.data.shards import read_shard, write_shard
from recurra.data.table import Place, Row, Whole
from recurra.errors import InputError, excerpt
from recurra.limits import MAX_CLASSES

_ROWS_IN_PART = 16_384
_SIZE_OF_PART = 1 << 18  # In characters or values, as is the next.
_SIZE_OF_SAMPLE = 1 << 24
_ROWS_IN_SAMPLE = 100_000
_THREADS = 2
_KINDS_OF_PLACE = {"Place": Place, "Row": Row, "Whole": Whole}

Result = TypeVar("Result")


@dataclass
class _Store:
    index: dict[str, np.ndarray]
    shard_ends: list[int]
    labels: list[str]
    files: list[tuple[str, str]]  # Each with its kind of place.
    facts: dict[str, Any]
    in_memory: list[Example] = field(default_factory=list)
    entry: Entry | None = None  # Which holds the shards, unless the examples are in memory.


class Examples(Sequence[Example]):
    """Some rows of a store, in its order."""

    def __init__(self, store: _Store, rows: np.ndarray | None = None) -> None:
        self._store = store
        self._rows = np.arange(len(store.index["size"]), dtype=np.int32) if rows is None else rows

    @classmethod
    def of(cls, examples: Iterable[Example], facts: dict[str, Any] | None = None) -> "Examples":
        if isinstance(examples, Examples):
            return examples
        listed = list(examples)
        return cls(replace(_indexed([listed] if listed else [], facts or {}), in_memory=listed))

    @classmethod
    def stored(
        cls, read: Callable[[], Iterator[list[Example]]], facts: dict[str, Any], entry: Entry | None
    ) -> "Examples":
        """From the entry if it has them. `facts` are kept too, as `read` leaves them."""
        if not (entry and entry.folder.exists() and (entry.hold() / "examples").exists()):
            with _without_collection():
                parts = _merged(read())
                head = list(islice(parts, 2 if entry else None))
                if not entry or len(head) < 2:
                    return cls(replace(_indexed(head, facts), in_memory=list(chain(*head))))
                parts = chain(map(head.pop, [0, 0]), parts)
                built(entry.hold() / "examples", lambda folder: _write(folder, parts, facts))
        folder = entry.folder / "examples"
        record = json.loads((folder / "store.json").read_bytes())
        index = {path.stem: np.load(path) for path in folder.glob("*.npy")}
        return cls(_Store(index, **record, entry=entry))

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Example: ...

    @overload
    def __getitem__(self, index: slice) -> list[Example]: ...

    def __getitem__(self, index: int | slice) -> Example | list[Example]:
        if isinstance(index, slice):
            return list(self.where(index))
        return next(iter(self.where(np.array([index]))))

    def __iter__(self) -> Iterator[Example]:
        return chain.from_iterable(self.parts())

    @property
    def facts(self) -> dict[str, Any]:
        return self._store.facts

    @property
    def is_in_memory(self) -> bool:
        return self._store.entry is None

    def column(self, name: str) -> np.ndarray | None:
        """Each row's count of `missing` values, `label`, `group` or `time`, if it has one."""
        values = self._store.index.get(name)
        return None if values is None else values[self._rows]

    @property
    def sizes(self) -> np.ndarray:
        """In characters, values or a file's bytes."""
        return self._store.index["size"][self._rows]

    @property
    def fingerprints(self) -> np.ndarray:
        return self._store.index["fingerprint"][self._rows]

    def label_counts(self) -> dict[str, int]:
        """Of each row's label, or of all its labels or tags."""
        if (codes := self.column("label")) is None:
            return self._listed_counts
        counts = np.bincount(codes).tolist()
        return {self._store.labels[code]: count for code, count in enumerate(counts) if count}

    def where(self, chosen: np.ndarray | slice) -> "Examples":
        """By a mask, a slice or rising positions."""
        return Examples(self._store, self._rows[chosen])

    def with_labels(self, labels: Iterable[str]) -> "Examples":
        wanted = set(labels)
        if "label" not in self._store.index:
            rows = (not wanted.isdisjoint(example.target) for example in self)
            return self.where(np.fromiter(rows, bool, len(self)) if wanted else slice(0))
        is_wanted = np.array([label in wanted for label in self._store.labels], bool)
        return self.where(is_wanted[self._store.index["label"][self._rows]])

    def relabelled(self, spelling: Mapping[str, str]) -> "Examples":
        store = self._store
        names = [spelling.get(label, label) for label in store.labels]
        if names == store.labels:
            return self
        codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
        new_codes = np.array([codes[name] for name in names], np.int32)
        index = store.index | {"label": new_codes[store.index["label"]]}
        held = [replace(e, target=spelling.get(e.target, e.target)) for e in store.in_memory]
        return Examples(replace(store, index=index, labels=list(codes), in_memory=held), self._rows)

    def at_most(self, rows: int, size: int = _SIZE_OF_SAMPLE) -> "Examples":
        """All, or a seeded sample of that many rows, or of fewer if they are long."""
        rows = min(rows, max(1, len(self) * size // max(1, int(self.sizes.sum(dtype=np.int64)))))
        if rows >= len(self):
            return self
        return self.where(np.sort(np.random.default_rng(0).choice(len(self), rows, replace=False)))

    @cached_property
    def sample(self) -> list[Example]:
        """What vocabularies and scales are fitted to."""
        with _without_collection():
            return list(self.at_most(_ROWS_IN_SAMPLE))

    def target_texts(self) -> list[str]:
        """Of as many rows as `sample` may have, however large their inputs are."""
        return [each.target[0] for each in self.at_most(_ROWS_IN_SAMPLE, 1 << 62)]

    def parts(self) -> Iterator[list[Example]]:
        store = self._store
        cuts = np.searchsorted(self._rows, store.shard_ends).tolist()
        for number, (start, end) in enumerate(zip([0, *cuts], cuts, strict=False)):
            if start < end and store.entry:
                yield self._from_shard(store.entry, number, self._rows[start:end])
            elif start < end:
                yield [store.in_memory[row] for row in self._rows[start:end].tolist()]

    def map_parts(self, function: Callable[[list[Example]], Result]) -> Iterator[Result]:
        """As `on_threads`, for a caller that reads to the end: until then no cycle is freed."""
        with _without_collection():
            yield from self.on_threads(function)

    def on_threads(self, function: Callable[[list[Example]], Result]) -> Iterator[Result]:
        """Of each part in order. One thread makes Python's objects, and another is in a library."""
        with ThreadPoolExecutor(_THREADS) as pool:
            under_way: deque[Future[Result]] = deque()
            for part in self.parts():
                under_way.append(pool.submit(function, part))
                if len(under_way) > _THREADS:
                    yield under_way.popleft().result()
            yield from (future.result() for future in under_way)

    def measured(self, measure: Callable[[Example], Any]) -> np.ndarray:
        """Its value for each row. For large data that is cached, under the function's name."""
        if not self._store.entry:
            return np.array(list(map(measure, self)))
        whole = Examples(self._store)

        def build(folder: Path) -> None:
            parts = [np.array(list(map(measure, part))) for part in whole.parts()]
            np.save(folder / "values.npy", np.concatenate(parts))

        name = key_of(measure.__module__, measure.__qualname__)
        return np.load(built(self._store.entry.folder / name, build) / "values.npy")[self._rows]

    def derived(self, settings: Any, build: Callable[[Path], None]) -> Path:
        """A cached folder of what `build` makes of just these rows, which must be on the disk."""
        assert self._store.entry
        rows = hash_of(self._rows.tobytes())
        return built(self._store.entry.folder / key_of(rows, self._store.labels, settings), build)

    @cached_property
    def _listed_counts(self) -> dict[str, int]:
        return Counter(label for example in self for label in example.target if label)

    def _from_shard(self, entry: Entry, number: int, rows: np.ndarray) -> list[Example]:
        store, index = self._store, self._store.index
        files, lines = index["file"][rows].tolist(), index["line"][rows].tolist()
        names = {file: store.files[file][0] for file in set(files)}
        kinds = {file: _KINDS_OF_PLACE[store.files[file][1]] for file in names}
        # Not by calling Place, whose constructor is Python and would take a fifth of a pass.
        spots = zip(map(names.get, files), lines, strict=True)
        places = map(tuple.__new__, map(kinds.__getitem__, files), spots)
        labels: Iterable[str | None] = repeat(None)
        if "label" in index:
            labels = map(store.labels.__getitem__, index["label"][rows].tolist())
        first_row = store.shard_ends[number - 1] if number else 0
        return read_shard(
            entry.folder / f"examples/{number}.arrow", rows - first_row, places, labels
        )


@contextmanager
def _without_collection() -> Iterator[None]:
    """Rows hold no cycles, and looking for some among millions takes a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _merged(parts: Iterator[list[Example]]) -> Iterator[list[Example]]:
    """So that many small files make few shards."""
    merged: list[Example] = []
    size = 0
    for part in parts:
        merged += part
        size += sum(map(_size, part[:: len(part) // 64 + 1])) * (len(part) // 64 + 1)
        if len(merged) >= _ROWS_IN_PART or size >= _SIZE_OF_PART:
            yield merged
            merged, size = [], 0
    if merged:
        yield merged


def _write(folder: Path, parts: Iterable[list[Example]], facts: dict[str, Any]) -> None:
    def written() -> Iterator[list[Example]]:
        for number, part in enumerate(parts):
            write_shard(folder / f"{number}.arrow", part)
            yield part

    store = _indexed(written(), facts)
    for name, values in store.index.items():
        np.save(folder / f"{name}.npy", values)
    record = {key: getattr(store, key) for key in ("shard_ends", "labels", "files", "facts")}
    (folder / "store.json").write_text(json.dumps(record))


def _indexed(parts: Iterable[list[Example]], facts: dict[str, Any]) -> _Store:
    labels: dict[str, int] = {}
    files: dict[tuple[str, str], int] = {}
    columns: dict[str, list[np.ndarray]] = {"fingerprint": [], "size": []}

    def add(name: str, dtype: type, values: Iterable[Any]) -> None:
        columns.setdefault(name, []).append(np.fromiter(values, dtype))

    for part in parts:
        first, places = part[0], [example.place for example in part]
        add("fingerprint", np.uint64, map(type(first).fingerprint, part))
        add("size", np.int32, map(_size, part))
        add("line", np.uint32, map(itemgetter(1), places))
        names = list(map(itemgetter(0), places))
        kinds = dict(zip(names, map(type, places), strict=True)).items()
        codes = {name: files.setdefault((name, kind.__name__), len(files)) for name, kind in kinds}
        add("file", np.int32, map(codes.get, names))
        if isinstance(first.input, np.ndarray) and first.input.dtype.kind == "f":
            add("missing", np.int32, (np.count_nonzero(e.input != e.input) for e in part))
        if first.label is not None:
            add("label", np.int32, (labels.setdefault(e.target, len(labels)) for e in part))
        if first.group is not None:
            add("group", np.uint64, (hash_of(ascii(e.group).encode()) for e in part))
        if first.time is not None:
            add("time", np.float64, (e.time for e in part))
        if len(labels) > MAX_CLASSES:
            raise InputError(
                f"{part[-1].place}: the target has over the limit of {MAX_CLASSES:,} different "
                f"labels, such as {excerpt(part[-1].target)}. Check data.target."
            )
    ends = np.cumsum(list(map(len, columns["size"])), dtype=int).tolist()
    empty = [np.zeros(0, np.uint64)]
    index = {name: np.concatenate(columns.pop(name) or empty) for name in list(columns)}
    return _Store(index, ends, list(labels), list(files), facts)


def _size(example: Example) -> int:
    given = example.input
    if isinstance(given, np.ndarray):
        return given.size
    size = len(given) if isinstance(given, bytes) else sum(map(len, given))
    return size + len(example.target) if isinstance(example.target, bytes) else size
