"""A cache entry for each set of objects' versions, which never changes once it is made.

ENTRY/objects/ID             Each download. A later entry links to it, and does not repeat it.
ENTRY/files/s3:/BUCKET/KEY   Links to those, which appear together.
"""

import os
import re
import threading
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from recurra.data.cache import Entry, built, key_of
from recurra.data.urls import S3
from recurra.errors import InputError
from recurra.pipeline.home import Home
from recurra.pipeline.s3.storage import CONNECTIONS, Object, Storage
from recurra.storage import replacing

_MAX_BYTES_IN_NAME = 255


class Snapshot:
    """A job's URLs are relative to its `folder`, which nothing removes while this lives."""

    def __init__(self, storage: Storage, objects: Collection[Object]) -> None:
        from filelock import FileLock  # Slow to import, for the jobs whose data is local.

        by_id = {key_of(storage.endpoint, each): each for each in _as_files(objects)}
        self._storage = storage
        self._entry = Entry(Home.current().cache / key_of(S3, sorted(by_id)))
        entry = self._entry.hold()
        self._downloads = entry / "objects"
        with FileLock(entry / ".download.lock"):  # A second job waits, and downloads nothing.
            self.folder = built(entry / "files", partial(self._build, by_id))

    def _build(self, objects: Mapping[str, Object], folder: Path) -> None:
        self._downloads.mkdir(exist_ok=True)
        for earlier in self._entry.folder.parent.glob(f"*/{self._downloads.name}"):
            with suppress(FileNotFoundError):  # It is being pruned just now.
                for name in objects.keys() & os.listdir(earlier):  # noqa: PTH208
                    if not (self._downloads / name).exists():
                        (self._downloads / name).hardlink_to(earlier / name)
        self._download({k: v for k, v in objects.items() if not (self._downloads / k).exists()})
        for name, each in objects.items():
            path = folder / S3 / each.bucket / each.key
            path.parent.mkdir(parents=True, exist_ok=True)
            path.hardlink_to(self._downloads / name)

    def _download(self, objects: Mapping[str, Object]) -> None:
        has_ended = threading.Event()

        def download(name: str) -> None:
            with replacing(self._downloads / name) as file:
                for chunk in self._storage.read(objects[name]):
                    if has_ended.is_set():
                        raise InterruptedError
                    file.write(chunk)

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            try:
                list(pool.map(download, objects))
            finally:  # After Ctrl-C or a failure, the other downloads are not waited for.
                has_ended.set()


@contextmanager
def urls_in_errors() -> Iterator[None]:
    """In place of the paths of copies, which are all that the readers know."""
    try:
        yield
    except InputError as error:
        copies = rf"{re.escape(str(Home.current().cache))}/\w+/files/{S3}/"
        error.args = (re.sub(copies, "s3://", str(error)),)
        raise


def _as_files(objects: Collection[Object]) -> Iterator[Object]:
    """Refuses a key that no file can have, such as one that leads out of the folder."""
    folders = {folder for each in objects for folder in Path(each.url).parents}
    for each in objects:
        for name in each.key.split("/"):
            if name in ("", ".", "..") or "\0" in name or len(name.encode()) > _MAX_BYTES_IN_NAME:
                raise InputError(f"{each.url!r} cannot be a file's path. Rename or remove it.")
        if Path(each.url) not in folders:
            yield each
        elif each.size:  # An empty one only marks the folder.
            raise InputError(f"{each.url} is both an object and a folder. Rename one of them.")
