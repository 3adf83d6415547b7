"""Promotes and deletes versions, in the repository and in MLflow's registry alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recurra.errors import ConflictError, InputError, NotFoundError, RecurraError
from recurra.pipeline.catalogue import list_versions, manifest_if_readable
from recurra.pipeline.home import Home
from recurra.pipeline.lineage import Lineage
from recurra.pipeline.tracking.registry import Registry
from recurra.pipeline.tracking.store import Store
from recurra.serving.repository import LIVE, Repository


def promote(_: object, name: str, version: str, label: str) -> dict[str, Any]:
    """The repository first, so that a rollback works while MLflow is down."""
    warnings = []
    with _changing(name) as (repository, store):
        number, _path = repository.find(name, version)
        before = repository.labels(name).get(label)
        repository.promote(name, number, label)
        try:
            with store.explaining_faults():
                Registry(store, name).mirror_labels()
        except RecurraError as error:
            warnings.append(f"{error} To move its alias too, run this again once it is back.")
    change = {"label": label, "previous_version": before, "warnings": warnings}
    return {"model": name, "version": number} | change


def delete(_: object, name: str, version: str | None, force: bool) -> dict[str, Any]:
    """One version, or all. One that is live or labelled goes only by `force`, or with the rest."""
    with _changing(name) as (repository, store):
        doomed = list(repository.versions(name))
        if version is not None:
            doomed = [repository.find(name, version)[0]]
            labels = [k for k, v in repository.labels(name).items() if v in doomed]
            if labels and not force:
                marks = " and ".join(k if k == LIVE else f"labelled {k}" for k in labels)
                raise ConflictError(
                    f"Version {doomed[0]} of {name} is {marks}. Promote another in its place "
                    "first, or add --force."
                )
        _remove(repository, store, name, doomed)
        return {"model": name, "deleted": sorted(doomed), "live_version": repository.live(name)}


def delete_label(_: object, name: str, label: str) -> dict[str, Any]:
    with _changing(name) as (repository, store), store.explaining_faults():
        if label == LIVE:
            raise InputError("live cannot be removed. Promote another version, or delete this one.")
        if label not in repository.labels(name):
            raise NotFoundError(f"{name} has no label {label!r}. `recurra models` lists them.")
        Registry(store, name).remove_alias(label)
        repository.remove_label(name, label)
    return {"model": name, "deleted_label": label}


def surplus_versions(name: str, keep: int) -> list[dict[str, Any]]:
    """Those below the `keep` highest that are neither live nor labelled."""
    return [v for v in list_versions(name)[keep:] if not v["live"] and not v["labels"]]


def delete_surplus(name: str, keep: int) -> None:
    with _changing(name) as (repository, store):
        _remove(repository, store, name, [v["version"] for v in surplus_versions(name, keep)])


@contextmanager
def _changing(name: str) -> Iterator[tuple[Repository, Store]]:
    home = Home.current()
    repository = Repository(home.models)
    list_versions(name)  # Refuses a wrong name, and a version of a newer format.
    with repository.lock(name):
        yield repository, Store(home)


def _remove(repository: Repository, store: Store, name: str, versions: list[int]) -> None:
    """MLflow first: if it is down, nothing is lost, and the command can be run again."""
    with store.explaining_faults():
        registry = Registry(store, name)
        for version in sorted(versions):  # The live one is never replaced by a doomed one.
            manifest = manifest_if_readable(repository.find(name, version)[1])
            if "run_id" in manifest:
                registry.remove(manifest["run_id"])
            repository.remove(name, version)
            if "job_id" in manifest:
                Lineage.of(store.home, manifest["job_id"]).remove()
        registry.mirror_labels()
        registry.remove_if_empty()
