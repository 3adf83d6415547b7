"""Log lines that carry their time and their job's id."""

import logging
import sys
import time
from contextlib import suppress
from pathlib import Path

from recurra.pipeline.terminal import printable


def _stamped(text: str, job_id: str) -> str:
    """Every line, so that text from the data cannot pass for another job's."""
    moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return "\n".join(f"{moment} job={job_id} {printable(line)}" for line in text.splitlines())


class _JobFormatter(logging.Formatter):
    def __init__(self, job_id: str) -> None:
        super().__init__()
        self._job_id = job_id

    def format(self, record: logging.LogRecord) -> str:
        return _stamped(super().format(record), self._job_id)


def log_job_to_stderr(job_id: str) -> None:
    """For a process that runs that job alone. Libraries are heard only when they warn."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JobFormatter(job_id))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("recurra").setLevel(logging.INFO)


def write_job_event(job_id: str, job_log: Path, event: str) -> None:
    """To the worker's log and to the job's, unless the disk is full."""
    lines = f"{_stamped(event, job_id)}\n"
    with suppress(OSError):
        job_log.parent.mkdir(parents=True, exist_ok=True)
        with job_log.open("a", encoding="utf-8") as log:
            log.write(lines)
        sys.stderr.write(lines)
