"""A process that takes jobs from the queue, one at a time.

DBOS has one limit for all processes on a queue, so a machine that runs more jobs has more of these.
"""

import logging
import time
from typing import Any

from dbos import DBOS

from recurra.errors import RecurraError
from recurra.pipeline.home import Home
from recurra.pipeline.logs import write_to_log
from recurra.pipeline.processes import Report
from recurra.pipeline.service import presence
from recurra.pipeline.service import queue as jobs
from recurra.pipeline.service.attendant import Attendant
from recurra.pipeline.service.settings import Settings
from recurra.pipeline.service.shares import Share
from recurra.pipeline.workspace import Workspace

_SECONDS_BETWEEN_TIDYING = 5


def work(report: Report, settings: dict[str, Any], share: list[Any]) -> None:
    home = Home.current()
    logging.basicConfig(format="%(message)s")
    queue = jobs.Queue(home)
    with presence.present(home) as name:

        @DBOS.workflow(name=jobs.WORKFLOW)
        def attend(job_id: str, turn: int) -> None:
            workspace = Workspace(home, job_id)
            Attendant(queue, workspace, Settings(**settings), name, Share(*share)).attend(turn)

        _take_back_jobs(home, queue)  # Before any later job can start.
        DBOS(
            config={
                "name": jobs.APPLICATION,
                "application_version": jobs.APPLICATION_VERSION,
                "executor_id": name,
                "system_database_url": queue.engine.url.render_as_string(hide_password=False),
                "serializer": jobs.SERIALIZER,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()
        DBOS.register_queue(jobs.QUEUE, worker_concurrency=1, polling_interval_sec=0.25)
        report({"ready": True})
        while name in presence.living(home):
            try:
                _take_back_jobs(home, queue)
                _tidy_up(home, queue)
            except Exception as error:
                logging.warning("Cannot tidy up after stopped jobs: %r", error)
            time.sleep(_SECONDS_BETWEEN_TIDYING)
    # As after a long loss of the file server. Each job that it took would be taken back.
    raise RecurraError("The others have taken it for dead, so it needs a new name.")


def _take_back_jobs(home: Home, queue: jobs.Queue) -> None:
    # In this order, or a worker that started in between would seem dead.
    taken, living = queue.taken(), presence.living(home)
    for job in taken:
        if job.worker not in living and queue.take_back(job):
            event = f"The worker {job.worker} has stopped. The job is first in the queue again."
            write_to_log(Workspace(home, job.id), event)


def _tidy_up(home: Home, queue: jobs.Queue) -> None:
    """Not after a running job: its attendant may start it again, or knows why not."""
    for workspace in Workspace.abandoned(home):
        if workspace.id not in (entry.id for entry in queue.newest(states=["running"])):
            from recurra.pipeline.recovery import tidy_up  # MLflow takes seconds to load.

            tidy_up(workspace)
