"""Trains a job in a process of its own, which may set TensorFlow's threads and devices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.pipeline.job import Job
from recurra.pipeline.job_file import JobSource, load_job
from recurra.pipeline.processes import Child, Report

# Each step frees and takes large buffers, and huge pages save most of their page faults.
TRAINING_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def train(
    job: JobSource, overrides: Sequence[str] = (), on_progress: Report | None = None
) -> dict[str, Any]:
    """Runs a job file, or a dictionary of its keys. Returns what `recurra train --json` prints."""
    return run_in_process(load_job(job, overrides), on_progress)


def run_in_process(job: Job, on_progress: Report | None, log: Path | None = None) -> dict[str, Any]:
    arguments = {"keys": job.model_dump(mode="json")}
    function = "recurra.pipeline.run:run"
    with Child(function, arguments, log, environment=TRAINING_ENVIRONMENT) as child:
        return child.result(on_progress)
