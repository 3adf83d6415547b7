"""A job's log: our own lines, each with its time and the job's id. Libraries write elsewhere."""

import logging
import time
from contextlib import suppress

from recurra.pipeline.terminal import printable
from recurra.pipeline.workspace import Workspace


def write_to_log(workspace: Workspace, text: str) -> str:
    """Unless the disk is full. Returns the lines."""
    moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    # On every line, so that text from the data cannot pass for another job's.
    lines = "".join(f"{moment} job={workspace.id} {printable(x)}\n" for x in text.splitlines())
    with suppress(OSError):
        workspace.folder.mkdir(parents=True, exist_ok=True)
        with workspace.log.open("a", encoding="utf-8") as log:
            log.write(lines)
    return lines


def log_this_process_to(workspace: Workspace) -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            write_to_log(workspace, self.format(record))

    logger = logging.getLogger("recurra")
    logger.addHandler(Handler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
