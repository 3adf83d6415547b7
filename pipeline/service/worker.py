"""The process that takes jobs from the queue, a set number at a time."""

import logging
import time
from queue import SimpleQueue
from typing import Any

from dbos import DBOS
from filelock import FileLock

from recurra.cores import usable_cores
from recurra.pipeline.home import Home
from recurra.pipeline.processes import Report
from recurra.pipeline.service import queue as jobs
from recurra.pipeline.service.attendant import Attendant
from recurra.pipeline.service.database import address_of
from recurra.pipeline.service.settings import Settings
from recurra.pipeline.workspace import Workspace
from recurra.storage import write_record

_SECONDS_BETWEEN_TIDYING = 5


def work(report: Report, settings: dict[str, Any]) -> None:
    home, options = Home.current(), Settings(**settings)
    logging.basicConfig(format="%(message)s")
    queue = jobs.Queue(home)
    attended: list[str] = []
    shares: SimpleQueue[list[int]] = SimpleQueue()
    for share in shares_of_cores(usable_cores(), options.jobs_at_once):
        shares.put(share)

    @DBOS.workflow(name=jobs.WORKFLOW, max_recovery_attempts=None)
    def attend(job_id: str, turn: int) -> None:
        cores = shares.get()
        attended.append(job_id)
        try:
            Attendant(queue, Workspace(home, job_id), options, cores).attend(turn)
        finally:
            attended.remove(job_id)
            shares.put(cores)

    with FileLock(home.lock("worker")):  # That of a killed service may still be ending.
        write_record(home.queue_address, {"address": address_of(queue.engine.url)})
        queue.requeue_running()
        DBOS(
            config={
                "name": jobs.APPLICATION,
                "application_version": jobs.APPLICATION_VERSION,
                "system_database_url": queue.engine.url.render_as_string(hide_password=False),
                "serializer": jobs.SERIALIZER,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()
        DBOS.register_queue(
            jobs.QUEUE, worker_concurrency=options.jobs_at_once, polling_interval_sec=0.25
        )
        report({"ready": True})
        while True:
            _tidy_up(home, attended)
            time.sleep(_SECONDS_BETWEEN_TIDYING)


def shares_of_cores(cores: list[int], jobs_at_once: int) -> list[list[int]]:
    """All of one size, as the number of threads decides how a job's sums are rounded."""
    size = max(1, len(cores) // jobs_at_once)
    return [cores[job * size % len(cores) :][:size] for job in range(jobs_at_once)]


def _tidy_up(home: Home, attended: list[str]) -> None:
    """Not after a job that is attended: its attendant may start it again, or knows why not."""
    try:
        for workspace in Workspace.abandoned(home):
            if workspace.id not in attended:
                from recurra.pipeline.recovery import tidy_up  # MLflow takes seconds to load.

                tidy_up(workspace)
    except Exception:
        logging.exception("Cannot tidy up after stopped jobs.")
