"""Trains a job in a process of its own, which may set TensorFlow's threads and devices."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.errors import InputError, KilledError
from recurra.pipeline.gpus import VISIBLE_GPUS
from recurra.pipeline.home import Home
from recurra.pipeline.job import Job
from recurra.pipeline.job_file import JobSource, load_job, with_changes
from recurra.pipeline.processes import Child, Report

# Each step frees and takes large buffers, and huge pages save most of their page faults.
TRAINING_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def train(
    job: JobSource, overrides: Sequence[str] = (), on_progress: Report | None = None
) -> dict[str, Any]:
    """Runs a job file, or a dictionary of its keys. Returns what `recurra train --json` prints."""
    return run_in_foreground(for_training(job, overrides), on_progress)


def tune(
    job: JobSource, overrides: Sequence[str] = (), on_progress: Report | None = None
) -> dict[str, Any]:
    """As `train`, with the best values that it finds in the job's `search` space."""
    return run_in_foreground(for_tuning(job, overrides), on_progress)


def for_training(job: JobSource, overrides: Sequence[str]) -> Job:
    return with_changes(load_job(job, overrides), {"search": None})


def for_tuning(job: JobSource, overrides: Sequence[str]) -> Job:
    if not (checked := load_job(job, overrides)).search:
        raise InputError(
            "The job has nothing to tune. Add a section such as `search: {model.units: [64, 128], "
            "training.learning_rate: {low: 0.001, high: 0.02, log: true}}`."
        )
    return checked


def start_job(
    keys: dict[str, Any], log: Path | None = None, gpus: Sequence[str] = (), **arguments: Any
) -> Child:
    """Without `gpus`, it sees those that this process does."""
    environment = TRAINING_ENVIRONMENT | os.environ
    environment |= {VISIBLE_GPUS: ",".join(gpus)} if gpus else {}
    return Child("recurra.pipeline.run:run", {"keys": keys, **arguments}, log, (), environment)


def run_in_foreground(job: Job, on_progress: Report | None) -> dict[str, Any]:
    from recurra.pipeline.cluster import Cluster

    if Cluster.current() and job.search:
        raise InputError("A search runs on one machine. Unset TF_CONFIG, or use `recurra train`.")
    result = None
    try:
        while result is None:
            with start_job(job.given_keys()) as child:
                result = child.result(on_progress)
    except KilledError as error:
        _tidy_up()
        raise KilledError(f"{error} Run again, it goes on from its last checkpoint.") from None
    _tidy_up()
    return result


def _tidy_up() -> None:
    """After this job or an earlier one, as there may be no service to do it."""
    from recurra.pipeline.workspace import Workspace

    if Workspace.abandoned(Home.current()):
        with Child("recurra.pipeline.recovery:tidy_up_all", {}) as child:
            child.result()
