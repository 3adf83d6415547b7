"""The published versions, as `recurra models` lists them."""

from pathlib import Path
from typing import Any

from recurra.errors import DamagedError
from recurra.pipeline.home import Home
from recurra.serving.repository import LIVE, Repository, find_manifest

_FROM_MANIFEST = ("task", "created", "run_id", "main_metric", "metrics")


def list_versions(name: str | None = None) -> list[dict[str, Any]]:
    """Of one model or of all, highest first."""
    repository = Repository(Home.current().models)
    if name is not None and not repository.versions(name):
        repository.find(name)  # For its message.
    listed = []
    for model in repository.names() if name is None else [name]:
        labels, released = repository.labels(model), repository.released(model)
        for version, path in repository.versions(model).items():
            manifest = manifest_if_readable(path)
            listed.append(
                {
                    "model": model,
                    "version": version,
                    "live": labels.get(LIVE) == version,
                    "held": version not in released,
                    "labels": [k for k, v in labels.items() if v == version and k != LIVE],
                    **{key: manifest.get(key) for key in _FROM_MANIFEST},
                    "export_path": str(path),
                }
            )
    return listed


def manifest_if_readable(export: Path) -> dict[str, Any]:
    try:
        return find_manifest(export)
    except DamagedError:  # It can still be listed, and deleted.
        return {}
