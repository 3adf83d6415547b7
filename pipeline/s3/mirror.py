"""Which objects a job's URLs stand for: those that the same paths would read on a disk."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from recurra.data.columns import Columns
from recurra.data.listed_files import listed_files
from recurra.data.sources import find_files, first_table, is_heavy
from recurra.data.table import suffix_of
from recurra.data.urls import S3, is_url, shown
from recurra.errors import InputError
from recurra.media import kind_named
from recurra.pipeline.s3.snapshots import Snapshot
from recurra.pipeline.s3.storage import CONNECTIONS, Listing, Object, Storage, bucket_and_key

_ROWS_LOOKED_AT = 20  # As for the kind of a column.
_TRANSCRIPTS = {".txt", ".lab"}
_WILDCARD = re.compile(r"[*?[]")

_kept: dict[Path, Snapshot] = {}


class Mirror:
    """Local paths pass through it untouched. Its copies stay at least as long as it lives."""

    def __init__(self) -> None:
        self._objects: dict[str, Object] = {}  # By URL.
        self._listings: dict[tuple[str, str, bool], Listing] = {}
        self._snapshot: Snapshot | None = None
        self._is_current = False

    def add(self, path: Path, columns: Sequence[str] = ()) -> None:
        """An object, a prefix or a glob, with any transcripts and parallel files of `columns`."""
        if not is_url(path):
            return
        bucket, key = bucket_and_key(path)
        if below := self._list(bucket, key and f"{key}/", is_deep=True).objects:
            self._take(below.values())
            # An object of the folder's own name is refused, and must not be passed over.
            if key and (namesake := self._list(bucket, key, is_deep=False).objects.get(key)):
                self._take([namesake])
            return
        prefix = _WILDCARD.split(_without_endings(key))[0]
        near = self._list(bucket, prefix, is_deep="/" in key[len(prefix) :] or "**" in key)
        matches = (each for each in near.objects if _matches(each.split("/"), key.split("/")))
        named = [key] if key in near.objects else list(matches)
        if not named:
            raise InputError(f"There is no object at {shown(path)}. Check the URL.")
        endings = {f".{name.lower()}" for name in columns}
        endings |= _TRANSCRIPTS if any(map(kind_named, named)) else set()
        stems = set(map(_without_endings, named))
        beside = (each for each in near.objects if _without_endings(each) in stems)
        named += [each for each in beside if suffix_of(Path(each)) in endings]
        self._take(near.objects[each] for each in named)

    def add_listed(self, files: Sequence[Path], columns: Columns) -> bool:
        """What the copies among `files` list. If any of it is new, all must be found again."""
        before, by_folder = len(self._objects), defaultdict[tuple[str, str], list[str]](list)
        for table in filter(self._is_a_copied_table, files):
            root = Path(*table.parts[: table.parts.index(S3) + 2])
            for path in [*listed_files(table, columns).values(), *self._frames(table, columns)]:
                if path.parent.is_relative_to(root):  # Never another bucket, by way of `..`.
                    key = path.relative_to(root).as_posix()
                    by_folder[root.name, key.removesuffix(path.name)].append(key)
        videos = []
        for (bucket, _), keys, near in zip(
            by_folder, by_folder.values(), self._list_each(by_folder), strict=True
        ):
            self._take(near.objects[key] for key in keys if key in near.objects)
            videos += [(bucket, f"{key}/") for key in keys if f"{key}/" in near.folders]
        for video in self._list_each(videos):
            self._take(each for each in video.objects.values() if kind_named(each.key) == "image")
        return len(self._objects) > before

    def beside(self, url: Path) -> list[Path]:
        """The URLs of the objects and folders in its folder, none of which is copied."""
        bucket, key = bucket_and_key(url)
        near = self._list(bucket, key.removesuffix(url.name)) if key else Listing({}, set())
        return [Path(S3, bucket, each) for each in sorted([*near.objects, *near.folders])]

    def find_files(self, pattern: Path, folder: Path = Path()) -> list[Path]:
        return find_files(pattern, self.folder if is_url(pattern) else folder)

    @property
    def folder(self) -> Path:
        """What URLs are relative to. It downloads whatever has been added."""
        if not (self._snapshot and self._is_current):
            self._snapshot = Snapshot(self._storage, self._objects.values())
            self._is_current = True
        return self._snapshot.folder

    def keep(self) -> None:
        """Until this process ends, as its children are given only the copies' paths."""
        if self._snapshot:
            _kept[self._snapshot.folder] = self._snapshot

    @cached_property
    def _storage(self) -> Storage:
        return Storage()

    def _take(self, objects: Iterable[Object]) -> None:
        if new := {each.url: each for each in objects if each.url not in self._objects}:
            self._objects |= new
            self._is_current = False

    def _list(self, bucket: str, prefix: str, is_deep: bool = False) -> Listing:
        if (request := (bucket, prefix, is_deep)) not in self._listings:
            self._listings[request] = self._storage.list(*request)
        return self._listings[request]

    def _list_each(self, folders: Iterable[tuple[str, str]]) -> list[Listing]:
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return list(pool.map(lambda folder: self._list(*folder), folders))

    def _is_a_copied_table(self, file: Path) -> bool:
        is_a_copy = self._snapshot is not None and file.is_relative_to(self._snapshot.folder)
        return is_a_copy and file.is_file() and not kind_named(file)

    def _frames(self, table: Path, columns: Columns) -> list[Path]:
        """The first cells that may name folders of frames, by which a video is told from a text."""
        if columns.kind or not columns.input or is_heavy(table, columns):
            return []
        names = {each.name for each in self.beside(Path(shown(table)))}
        cells = first_table(table, columns, _ROWS_LOOKED_AT).cells[columns.input[0]]
        paths = (cell.replace("\\", "/") for cell in cells if isinstance(cell, str))
        return [table.parent / p for p in paths if p.partition("/")[0] in names and ".." not in p]


def _without_endings(key: str) -> str:
    return re.sub(r"\.[^/]*$", "", key)


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """As a glob does, whose `*` stops at a slash."""
    if not names or not patterns:
        return not names and not patterns
    if patterns[0] == "**":
        return any(_matches(names[n:], patterns[1:] or ["*"]) for n in range(len(names)))
    return fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])
