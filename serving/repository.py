"""The folder of published models, `NAME/VERSION/`, which TF Serving can read as it is."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from recurra.errors import NotFoundError, RecurraError, suggest
from recurra.limits import MODEL_NAME

FORMAT = 1
_MANIFEST = "assets.extra/recurra.json"


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("*") if self.versions(path.name))

    def versions(self, name: str) -> dict[int, Path]:
        """The model's versions, highest first."""
        base = self.root / name
        if not re.fullmatch(MODEL_NAME, name) or not base.is_dir():
            return {}
        found = {int(path.name): path for path in base.iterdir() if path.name.isdecimal()}
        return dict(sorted(found.items(), reverse=True))

    def find(self, name: str, version: int | None = None) -> tuple[int, Path]:
        """The given version, or else the highest."""
        versions = self.versions(name)
        if not versions:
            names = self.names()
            remedy = suggest(name, names) if names else "Train one first, or check RECURRA_HOME."
            raise NotFoundError(f"There is no model {name!r} in {self.root}. {remedy}")
        version = max(versions) if version is None else version
        if version not in versions:
            raise NotFoundError(f"{name} has no version {version}. It has {sorted(versions)}.")
        return version, versions[version]

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A place to write an export, on the same disk, that is removed unless published."""
        self.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root, prefix=".staging-") as folder:
            yield Path(folder) / "export"

    def lock(self) -> FileLock:
        """Held from choosing a version's number to publishing it."""
        return FileLock(self.root / ".lock")

    def publish(self, export: Path, name: str, version: int) -> Path:
        """By rename, so that no server ever sees half of a version."""
        (self.root / name).mkdir(exist_ok=True)
        return export.rename(self.root / name / str(version))


def write_manifest(export: Path, manifest: dict[str, Any]) -> None:
    path = export / _MANIFEST
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"format": FORMAT} | manifest, indent=2), encoding="utf-8")


def read_manifest(export: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((export / _MANIFEST).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        raise RecurraError(
            f"{export} has no readable {_MANIFEST}. Train the model again."
        ) from None
    if manifest["format"] > FORMAT:
        raise RecurraError(f"{export} was written by a newer Recurra. Upgrade to use it.")
    return manifest
