"""Tidies up after jobs whose process was killed, or that ended while MLflow was down."""

import logging
import shutil

from recurra.errors import RecurraError
from recurra.pipeline.home import Home
from recurra.pipeline.lineage import Lineage
from recurra.pipeline.tracking.store import Store
from recurra.pipeline.tracking.tracker import close_runs
from recurra.pipeline.workspace import Workspace
from recurra.serving.repository import Repository

_log = logging.getLogger(__name__)


def tidy_up(workspace: Workspace, failure: str | None = None) -> None:
    """Unless a process works on the job. What cannot be done now stays marked for later."""
    store = Store(workspace.home)
    with workspace.if_idle() as is_idle:
        if not is_idle:
            return
        Repository(workspace.home.models).clear_staging(workspace.id)
        if workspace.published_result():
            workspace.clear_scratch()
        else:
            Lineage.of(workspace.home, workspace.id).remove()
        try:
            with store.explaining_faults():
                close_runs(store, workspace, failure)
        except (RecurraError, OSError) as error:
            _log.warning("job=%s Its run cannot be closed yet. %s", workspace.id, error)
            return
        if workspace.is_foreground and not workspace.has_checkpoints:
            shutil.rmtree(workspace.folder)


def tidy_up_all(_: object = None) -> None:
    for workspace in Workspace.abandoned(Home.current()):
        tidy_up(workspace)
