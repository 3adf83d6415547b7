"""The folder of published models, `NAME/VERSION/`, which TF Serving can read as it is.

TF Serving answers with the highest version that it finds. So that is the live one, and a version
that must not be is kept in `NAME/held/`, where TF Serving does not look.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from recurra.errors import InputError, NotFoundError, RecurraError, excerpt, suggest
from recurra.serving.config import Entry, config_text
from recurra.serving.names import CONFIG, EXTRAS
from recurra.storage import flush_to_disk, read_record, replacing, write_record

LIVE = "live"

_HELD = "held"
_FOLDER_NAME = re.compile(r"[^./\0][^/\0]{0,199}")  # Wider than a job's, for others' models.
_LABELS = "labels.json"
MANIFEST = f"{EXTRAS}/recurra.json"
# What MLflow takes as an alias.
_LABEL = re.compile(r"(?!(latest|v\d+)$)[a-z][a-z0-9_-]{0,62}")


class Repository:
    """A change to a model is made while its `lock` is held. Reading needs none."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        names = []
        for path in sorted(self.root.glob("*")):
            with suppress(OSError):  # One entry that cannot be read does not hide the others.
                names += [path.name] if self.versions(path.name) else []
        return names

    def versions(self, name: str) -> dict[int, Path]:
        """All of the model's versions, highest first."""
        # Twice, so that a version is seen whichever way it moves meanwhile.
        found = self.released(name) | self._numbered(name, _HELD) | self.released(name)
        return dict(sorted(found.items(), reverse=True))

    def released(self, name: str) -> dict[int, Path]:
        """The versions that are not held back, highest first."""
        return self._numbered(name, "")

    def live(self, name: str) -> int | None:
        return next(iter(self.released(name)), None)

    def labels(self, name: str) -> dict[str, int]:
        """Each label's version, `live` among them."""
        if not self.versions(name):
            return {}
        live = self.live(name)
        return ({} if live is None else {LIVE: live}) | self._stored_labels(name)

    def find(self, name: str, version: int | str | None = None) -> tuple[int, Path]:
        """The version with the given number or label, or else the live one."""
        versions = self.versions(name)
        if not versions:
            names = self.names()
            remedy = suggest(name, names) if names else "Train one first, or check RECURRA_HOME."
            raise NotFoundError(f"There is no model {name!r} in {self.root}. {remedy}")
        wanted = LIVE if version is None else str(version)
        number = int(wanted) if wanted.isdecimal() else self.labels(name).get(wanted)
        if number is None and wanted == LIVE:
            raise NotFoundError(f"No version of {name} is live. Choose one with `recurra promote`.")
        if number is None or number not in versions:
            raise NotFoundError(
                f"{name} has no version {wanted}. It has {[*sorted(versions), *self.labels(name)]}."
            )
        return number, versions[number]

    def lock(self, name: str) -> FileLock:
        return FileLock(self.root / f".{name}.lock")

    @contextmanager
    def staging(self, owner: str) -> Iterator[Path]:
        """A place to write an export, on the same disk, that is removed unless published."""
        self.root.mkdir(parents=True, exist_ok=True)
        self.clear_staging(owner)
        try:
            yield self._staging(owner)
        finally:
            self.clear_staging(owner)

    def clear_staging(self, owner: str) -> None:
        """By rename first, as another thread may be publishing it, and must get all or nothing."""
        discarded = self._staging(f"{owner}.discarded")
        shutil.rmtree(discarded, ignore_errors=True)
        with suppress(FileNotFoundError):
            self._staging(owner).rename(discarded)
        shutil.rmtree(discarded, ignore_errors=True)

    def place_of(self, name: str, version: int, is_held: bool = False) -> Path:
        return self.root / name / (_HELD if is_held else "") / str(version)

    def publish(self, export: Path, name: str, version: int, is_held: bool = False) -> Path:
        """By rename, so that no server ever sees half of a version."""
        flush_to_disk(export)
        path = _move(export, self.place_of(name, version, is_held))
        with suppress(OSError):  # The version is out. A server writes the file once it can.
            self.write_config()
        return path

    def promote(self, name: str, version: int, label: str = LIVE) -> None:
        _, path = self.find(name, version)
        if label != LIVE:
            if not _LABEL.fullmatch(label):
                raise InputError(
                    f"{excerpt(label)} cannot be a label. Use a small letter, then up to 62 small "
                    "letters, digits, _ and -, but neither 'latest' nor a name like v2."
                )
            self._store_labels(name, self._stored_labels(name) | {label: version})
            return
        _move(path, self.place_of(name, version))
        # The highest goes last, so that no version in between is live for a moment.
        for number, path in reversed(self.released(name).items()):
            if number > version:
                _move(path, self.place_of(name, number, is_held=True))
        self.write_config()

    def remove_label(self, name: str, label: str) -> None:
        self._store_labels(name, {k: v for k, v in self._stored_labels(name).items() if k != label})

    def remove(self, name: str, version: int) -> None:
        for label, number in self._stored_labels(name).items():
            if number == version:
                self.remove_label(name, label)
        with self.staging(f"of-{name}-removed") as bin_:
            self.find(name, version)[1].rename(bin_)
        if not self.versions(name):
            shutil.rmtree(self.root / name)
        self.write_config()

    def write_config(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        path = self.root / CONFIG
        with self.lock(CONFIG):
            text = config_text(entry for name in self.names() for entry in self._entries(name))
            if not path.is_file() or path.read_bytes() != text:
                with replacing(path) as file:
                    file.write(text)

    def _entries(self, name: str) -> Iterator[Entry]:
        """Held versions get a name of their own, so that a label on one still has a route."""
        labels = {}
        with suppress(RecurraError):  # One model's damaged file does not stop the others.
            labels = self.labels(name)
        for folder, served_as in (("", name), (_HELD, f"{name}@{_HELD}")):
            versions = self._numbered(name, folder)
            own = {label: number for label, number in labels.items() if number in versions}
            if own or (versions and not folder):
                yield Entry(served_as, self.root / name / folder, own)

    def _numbered(self, name: str, folder: str) -> dict[int, Path]:
        paths = []
        if _FOLDER_NAME.fullmatch(name) and len(os.fsencode(name)) < 256:
            with suppress(FileNotFoundError, NotADirectoryError):
                paths = list((self.root / name / folder).iterdir())
        numbered = ((int(path.name), path) for path in paths if path.name.isdecimal())
        return {n: path for n, path in sorted(numbered, reverse=True) if n < 2**63}

    def _staging(self, owner: str) -> Path:
        return self.root / f".staging-{owner}"

    def _stored_labels(self, name: str) -> dict[str, int]:
        return read_record(self.root / name / _LABELS).get("labels", {})

    def _store_labels(self, name: str, labels: dict[str, int]) -> None:
        write_record(self.root / name / _LABELS, {"labels": labels})
        self.write_config()


def _move(source: Path, destination: Path) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    return source.rename(destination)


def write_manifest(export: Path, manifest: dict[str, Any]) -> None:
    write_record(export / MANIFEST, manifest)


def read_manifest(export: Path) -> dict[str, Any]:
    if manifest := find_manifest(export):
        return manifest
    raise RecurraError(f"{export} has no {MANIFEST}. Train the model again.")


def find_manifest(export: Path) -> dict[str, Any]:
    """Empty for a SavedModel that is not one of ours."""
    return read_record(export / MANIFEST)
