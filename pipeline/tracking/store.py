"""MLflow's store, here or on a server, and the faults that it can have."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from requests import RequestException

from recurra.errors import RecurraError
from recurra.pipeline.home import Home

# By their words, as a server passes on its database's error as text.
_SIGNS_OF_A_RACE = ("IntegrityError", "UniqueViolation", "already exists")


class OutageError(RecurraError):
    """MLflow does not answer now, but may later."""


class LostRaceError(RecurraError):
    """MLflow looks for a row and then adds it, and another job has added it in between."""


class Store:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.artifacts = home.mlflow / "artifacts"
        # MLflow's own retries would block a job for minutes at each call.
        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
        os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"

    @cached_property
    def client(self) -> MlflowClient:
        with self._alone():  # Two processes must not create a new store's tables at once.
            if self.home.needs_a_store:
                # By rename, as MLflow refuses a store whose making was cut short.
                with tempfile.TemporaryDirectory(dir=self.home.mlflow, prefix=".") as scratch:
                    _with_tables(f"sqlite:///{scratch}/new")
                    Path(scratch, "new").rename(self.home.own_store)
            return _with_tables(self.home.tracking_uri)

    def experiment(self, name: str) -> str:
        client = self.client
        with self._alone():
            experiment = client.get_experiment_by_name(name)
            if experiment is None:
                # Left to MLflow, a local store's files would go to the working folder.
                location = None if self.home.tracking_server else str(self.artifacts / name)
                kind = {"mlflow.experimentKind": "custom_model_development"}
                return client.create_experiment(name, location, tags=kind)
            if experiment.lifecycle_stage == "deleted":
                client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id

    def runs(self, name: str, tags: Mapping[str, str], status: str | None = None) -> list[Any]:
        conditions = [f"tags.`{key}` = '{value}'" for key, value in tags.items()]
        conditions += [f"attributes.status = '{status}'"] if status else []
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            return []
        return self.client.search_runs([experiment.experiment_id], " and ".join(conditions))

    @contextmanager
    def explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except (MlflowException, RequestException) as error:
            reason = re.sub(r"//[^/\s]*@", "//", str(error))  # An address may hold a password.
            if "must be in the 'active' state" in reason:
                raise RecurraError(
                    "The job's run or experiment was deleted in MLflow. Run or resume the job "
                    "again, and it goes on from its checkpoint."
                ) from error
            if any(sign in reason for sign in _SIGNS_OF_A_RACE):
                raise LostRaceError(f"MLflow's store refuses a write: {reason}") from error
            if not self._may_pass(error):
                raise RecurraError(
                    f"MLflow's store cannot be used: {reason} Check MLFLOW_TRACKING_URI."
                ) from error
            if server := self.home.tracking_server:
                raise OutageError(f"MLflow does not answer at {server}.") from error
            raise OutageError(f"MLflow's store does not answer: {reason}") from error

    def _may_pass(self, error: Exception) -> bool:
        if self.home.tracking_uri.startswith("sqlite"):
            return "database is locked" in str(error)
        if isinstance(error, MlflowException):
            status = error.get_http_status_code()
        else:
            status = getattr(getattr(error, "response", None), "status_code", 503)
        return status >= 500 or status == 429

    def _alone(self) -> FileLock:
        return FileLock(self.home.mlflow / ".lock")


def create_store(_: object) -> None:
    Store(Home.current()).client  # noqa: B018


def _with_tables(uri: str) -> MlflowClient:
    client = MlflowClient(uri)
    client.search_experiments(max_results=1)
    client.search_registered_models(max_results=1)
    return client
