"""The durable job queue, on DBOS, and the worker that takes one job at a time from it."""

import time
from datetime import UTC, datetime
from typing import Any

from dbos import DBOS, WorkflowStatus
from dbos._serialization import DBOSPortableJSONSerializer

from recurra.errors import NotFoundError, RecurraError, excerpt
from recurra.pipeline.home import Home
from recurra.pipeline.job import Job
from recurra.pipeline.job_file import parse_job
from recurra.pipeline.launch import run_in_process

_QUEUE = "training"
_SECONDS_BETWEEN_SNAPSHOTS = 1
# Without the query, MLflow shows its menus for language models.
_RUN_PAGE = "/#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"
_STATES = {"ENQUEUED": "queued", "PENDING": "running", "CANCELLED": "cancelled"}


class Queue:
    """Jobs that were queued or running when the service stopped start again with it."""

    def __init__(self, home: Home, mlflow_url: str) -> None:
        self._mlflow_url = mlflow_url
        DBOS(
            config={
                "name": "recurra",
                "system_database_url": home.queue_url,
                # DBOS's own is a hash of the code, and would strand waiting jobs at an upgrade.
                "application_version": "1",
                "serializer": DBOSPortableJSONSerializer(),  # The default is pickle.
                "enable_otlp": False,
            }
        )
        DBOS.launch()
        DBOS.register_queue(_QUEUE, global_concurrency=1, polling_interval_sec=0.25)

    def submit(self, job: Job) -> dict[str, Any]:
        handle = DBOS.enqueue_workflow(_QUEUE, _train, job.model_dump(mode="json"))
        return self.find(handle.workflow_id)

    def find(self, job_id: str) -> dict[str, Any]:
        if status := DBOS.get_workflow_status(job_id):
            return self._describe(status)
        raise NotFoundError(f"There is no job {excerpt(job_id)}. `recurra jobs` lists them.")

    def newest_first(self) -> list[dict[str, Any]]:
        return [self._describe(status) for status in DBOS.list_workflows(sort_desc=True)]

    def _describe(self, status: WorkflowStatus) -> dict[str, Any]:
        assert status.input
        (keys,) = status.input["args"]
        ending = status.output or {}
        state = _STATES.get(status.status) or ("succeeded" if "result" in ending else "failed")
        progress = ending.get("progress") or DBOS.get_event(status.workflow_id, "progress", 0) or {}
        if state == "failed" and not ending:
            reason = status.error or "The service stopped each time that the job ran."
            ending = {"error": str(reason), "exit_status": 1}
        return {
            "id": status.workflow_id,
            "name": keys["name"],
            "state": state,
            "submitted": datetime.fromtimestamp((status.created_at or 0) // 1000, UTC).isoformat(),
            "progress": progress,
            "mlflow_url": self._mlflow_url + _RUN_PAGE.format(**progress)
            if "run_id" in progress
            else None,
            **{key: ending.get(key) for key in ("result", "error", "exit_status")},
        }


@DBOS.workflow(name="train", max_recovery_attempts=10)
def _train(keys: dict[str, Any]) -> dict[str, Any]:
    return _train_step(keys)


@DBOS.step(name="train_step")
def _train_step(keys: dict[str, Any]) -> dict[str, Any]:
    latest: dict[str, Any] = {}
    stored_at = 0.0

    def on_progress(snapshot: dict[str, Any]) -> None:
        nonlocal latest, stored_at
        is_step = snapshot["done"] and time.monotonic() - stored_at < _SECONDS_BETWEEN_SNAPSHOTS
        latest = snapshot
        if not is_step:
            DBOS.set_event("progress", snapshot)
            stored_at = time.monotonic()

    log = Home.current().logs / "jobs" / f"{DBOS.workflow_id}.log"
    try:
        result = run_in_process(parse_job(keys), on_progress, log)
    except RecurraError as error:
        return {"error": str(error), "exit_status": error.exit_status, "progress": latest}
    return {"result": result, "exit_status": 0, "progress": latest}
