"""MLflow's model registry, which mirrors the repository. A version is known in both by its run."""

from contextlib import suppress
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from recurra.pipeline.tracking.store import Store
from recurra.serving.repository import Repository, find_manifest

MODEL_ARTIFACT = "model"


class Registry:
    """Of one model, whose lock in the repository the caller holds."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._client = store.client
        self._name = name
        self._repository = Repository(store.home.models)

    def add(self, run_info: Any) -> int:
        """Returns the number to publish the run's model under."""
        self._delete_entries(run_info.run_id)  # Of a try that was killed before it published.
        with suppress(MlflowException):  # It exists. Any other fault recurs in the next call.
            self._client.create_registered_model(self._name)
        source = f"{run_info.artifact_uri}/{MODEL_ARTIFACT}"
        entry = self._client.create_model_version(self._name, source, run_info.run_id).version
        # The two numbers part only if the registry was changed or emptied.
        version = max(int(entry), 1 + max(self._repository.versions(self._name), default=0))
        self._client.set_model_version_tag(self._name, entry, "served_version", version)
        return version

    def remove(self, run_id: str) -> None:
        """The run stays, without its copy of the model."""
        self._delete_entries(run_id)
        if run := _unless_absent(self._client.get_run, run_id):
            uri, artifacts = self._store.home.tracking_uri, run.info.artifact_uri
            files = get_artifact_repository(artifacts, tracking_uri=uri)
            if files.list_artifacts(MODEL_ARTIFACT):
                files.delete_artifacts(MODEL_ARTIFACT)

    def remove_if_empty(self) -> None:
        if not self._entries():
            _unless_absent(self._client.delete_registered_model, self._name)

    def remove_alias(self, label: str) -> None:
        _unless_absent(self._client.delete_registered_model_alias, self._name, label)

    def mirror_labels(self) -> None:
        entries = {entry.run_id: entry.version for entry in self._entries()}
        versions = self._repository.versions(self._name)
        for label, number in self._repository.labels(self._name).items():
            run_id = number in versions and find_manifest(versions[number]).get("run_id")
            if run_id in entries:
                self._client.set_registered_model_alias(self._name, label, entries[run_id])
            else:
                self.remove_alias(label)

    def _entries(self, condition: str = "") -> list[Any]:
        return self._client.search_model_versions(f"name = '{self._name}'{condition}")

    def _delete_entries(self, run_id: str) -> None:
        for entry in self._entries(f" and run_id = '{run_id}'"):
            self._client.delete_model_version(self._name, entry.version)


def _unless_absent(call: Any, *arguments: str) -> Any:
    try:
        return call(*arguments)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
