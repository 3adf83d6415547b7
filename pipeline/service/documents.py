"""What the job API answers, as its OpenAPI description states it."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from recurra.pipeline.service.queue import Entry, State

# Without the query, MLflow shows its menus for language models.
_RUN_PAGE = "/#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"


class Refusal(BaseModel):
    error: str = Field(description="The cause, and what to do about it.")


class Upload(BaseModel):
    path: str = Field(description="What a job calls the file, or an archive's folder.")


class Progress(BaseModel):
    stage: str | None = None
    detail: str | None = None
    epoch: int | None = None
    epochs: int | None = None
    done: int | None = Field(None, description="Training steps, of `total`.")
    total: int | None = None
    seconds_left: float | None = Field(None, description="Of training, at the pace so far.")
    worker: str | None = Field(None, description="The last to run the job, led by its host.")
    run_id: str | None = None
    experiment_id: str | None = None
    warnings: list[str] = []


class SubmittedJob(BaseModel):
    id: str
    name: str
    task: str
    state: State
    submitted: datetime
    started: datetime | None
    ended: datetime | None
    progress: Progress
    mlflow_url: str | None
    result: dict[str, Any] | None = Field(description="As `recurra train --json` prints it.")
    error: str | None
    exit_status: int | None = Field(description="2 if the job or its data is wrong, else 1 or 0.")


class Health(BaseModel):
    healthy: bool
    database: bool
    worker: bool
    disk: bool


def describe(entry: Entry, mlflow_url: str) -> dict[str, Any]:
    """A `SubmittedJob`."""
    progress = entry.progress
    if entry.state != "running":
        progress = {key: value for key, value in progress.items() if key != "seconds_left"}
    times = {key: getattr(entry, key) for key in ("submitted", "started", "ended")}
    return {
        "id": entry.id,
        "name": entry.name,
        "task": entry.job["task"],
        "state": entry.state,
        **{k: t and datetime.fromtimestamp(int(t), UTC).isoformat() for k, t in times.items()},
        "progress": progress,
        "mlflow_url": mlflow_url + _RUN_PAGE.format(**progress) if "run_id" in progress else None,
        **{key: entry.ending.get(key) for key in ("result", "error", "exit_status")},
    }
