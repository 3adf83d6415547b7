"""A job's runs, from opening to closing, whatever becomes of the job or of MLflow meanwhile."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from recurra.errors import RecurraError
from recurra.pipeline.progress import Progress
from recurra.pipeline.tracking.outbox import Outbox
from recurra.pipeline.tracking.registry import Registry
from recurra.pipeline.tracking.run import Run
from recurra.pipeline.tracking.store import OutageError, Store
from recurra.pipeline.tracking.system import sampling_the_system
from recurra.pipeline.workspace import Workspace
from recurra.serving.repository import Repository

_PATIENCE_MINUTES = 60

Value = TypeVar("Value")


class Tracker:
    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self.store = Store(workspace.home)
        self._workspace, self._progress = workspace, progress
        self._outbox = Outbox(self.store, self._warn_of)
        self._is_paused = False

    @contextmanager
    def run(self, name: str, data_sha256: str) -> Iterator[Run]:
        """In the experiment `name`. If the block cannot close it, `close_runs` does later."""
        workspace = self._workspace
        workspace.mark_open(name)
        identity = {"job_id": workspace.id, "part": "whole", "data": data_sha256[:12]}
        title = f"{name}, job {workspace.id[-12:]}"
        run = Run(self.store, self._outbox, workspace.scratch, name, title, identity)
        self._outbox.put(
            lambda: self._progress.update(
                run_id=run.info.run_id, experiment_id=run.info.experiment_id
            )
        )
        failure = None
        try:
            outage = self._outbox.wait(0)
            self._outbox.check()
            # Someone is watching, and a mistyped address is the likelier cause.
            if outage and workspace.is_foreground:
                raise RecurraError(f"{outage} Start it, or check MLFLOW_TRACKING_URI.")
            started = time.time() if outage else run.info.start_time / 1000
            with sampling_the_system(run, workspace.home.root, started):
                yield run
        except Exception as error:
            failure = str(error) or type(error).__name__
            raise
        finally:
            run.flush()
            if not self._is_paused:
                self._outbox.put(lambda: close_runs(self.store, workspace, failure))
            self._outbox.wait(0)

    def pause(self, run: Run) -> bool:
        """Leaves the run open for the job's next process, unless MLflow has yet to catch up."""
        run.flush()
        self._is_paused = not self._outbox.wait(0)
        return self._is_paused

    def patiently(self, action: Callable[[], Value]) -> Value:
        """Once MLflow has all that was logged. `action` is repeated if an outage cuts it."""
        answer: Future[Value] = Future()

        def act() -> None:
            self._outbox.check()
            answer.set_result(action())

        self._outbox.put(act)
        if self._outbox.wait(0):
            stage = self._progress.stage
            self._progress.begin("Waiting for MLflow")
            if outage := self._outbox.wait(60 * _PATIENCE_MINUTES):
                raise RecurraError(
                    f"{outage} The job has waited {_PATIENCE_MINUTES} minutes. Its trained weights "
                    "are kept, so run or resume it once MLflow is back."
                )
            self._progress.begin(stage)
        if not answer.done():
            self._outbox.check()
        return answer.result()

    def _warn_of(self, outage: OutageError) -> None:
        if self._progress.has("run_id") or not self._workspace.is_foreground:
            self._progress.warn(f"{outage} The job goes on, and its run will catch up.")


def close_runs(store: Store, workspace: Workspace, failure: str | None = None) -> None:
    """Brings MLflow in step with what the job has published, if anything. Needs the job's lock."""
    if not (name := workspace.open_name):
        return
    client, result = store.client, workspace.published_result()
    for run in store.runs(name, {"job_id": workspace.id}, "RUNNING"):
        run_id = run.info.run_id
        is_published = result is not None and result["run_id"] == run_id
        if is_published or run.data.tags.get("part") == "whole":
            _mirror(store, name, run_id, is_published)
        if result and is_published:
            client.update_run(run_id, name=f"{name} v{result['version']}")
        elif failure:
            client.set_tag(run_id, "error", failure[:2000])
        client.set_terminated(
            run_id, "FINISHED" if is_published else "FAILED" if failure else "KILLED"
        )
    workspace.mark_closed()


def _mirror(store: Store, name: str, run_id: str, is_published: bool) -> None:
    if not is_published:  # Nobody else touches this run's entry, so there is no lock to wait for.
        Registry(store, name).remove(run_id)
        return
    with Repository(store.home.models).lock(name):
        Registry(store, name).mirror_labels()
