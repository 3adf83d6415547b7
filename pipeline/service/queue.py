"""The submitted jobs. A row says what state a job is in, and DBOS hands it to a worker.

The row and its place in DBOS's queue are written in one transaction. Each change of state is one
conditional update, so a cancel, a resume and a worker cannot undo each other.
"""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from dbos import DBOSClient
from dbos._serialization import DBOSPortableJSONSerializer

from recurra.errors import ConflictError, NotFoundError, excerpt
from recurra.pipeline.home import Home
from recurra.pipeline.service.database import JOBS, SERVICE, address_of, open_database
from recurra.pipeline.workspace import new_job_id
from recurra.storage import write_record

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNDER_WAY = ("queued", "running")
RESUMABLE = ("failed", "cancelled")

APPLICATION = "recurra"
# DBOS's own is a hash of the code, and would strand waiting jobs at an upgrade.
APPLICATION_VERSION = "1"
QUEUE = "training"
WORKFLOW = "attend"
SERIALIZER = DBOSPortableJSONSerializer()  # The default is pickle.
_INTERRUPTED, _NEW = 1, 2  # Priorities, of which the lowest goes first.

Entry = sa.Row[Any]


class Taken(NamedTuple):
    """A job that DBOS has handed to a worker, and not heard of since."""

    id: str
    turn: int
    worker: str


class Queue:
    def __init__(self, home: Home) -> None:
        self.engine = open_database(home)
        self._dbos = DBOSClient(
            system_database_engine=self.engine,
            serializer=SERIALIZER,
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def submit(
        self, keys: dict[str, Any], request_sha256: str, idempotency_key: str | None = None
    ) -> Entry | None:
        """None if the idempotency key is taken."""
        row = JOBS.insert().values(
            id=new_job_id(),
            name=keys["name"],
            state="queued",
            job=keys,
            idempotency_key=idempotency_key,
            request_sha256=request_sha256,
            submitted=time.time(),
        )
        try:
            with self.engine.begin() as connection:
                return self._enqueue(connection, connection.execute(row.returning(JOBS)).one())
        except sa.exc.IntegrityError:
            return None

    def repeated(self, request_sha256: str, idempotency_key: str) -> Entry | None:
        entry = self._first(JOBS.c.idempotency_key == idempotency_key)
        if entry and entry.request_sha256 != request_sha256:
            raise ConflictError(
                f"The idempotency key {excerpt(idempotency_key)} belongs to job {entry.id}, which "
                "has other keys or data. Use a new key for a new job."
            )
        return entry

    def find(self, job_id: str) -> Entry:
        if job_id.isascii() and job_id.isalnum() and (entry := self._first(JOBS.c.id == job_id)):
            return entry
        raise NotFoundError(f"There is no job {excerpt(job_id)}. `recurra jobs` lists them.")

    def newest(
        self,
        limit: int | None = None,
        before: str | None = None,
        states: Sequence[str] = (),
        name: str | None = None,
    ) -> Sequence[Entry]:
        """`before` is a job's id, so that new jobs do not shift the pages."""
        conditions = [JOBS.c.number < self.find(before).number] if before else []
        conditions += [JOBS.c.state.in_(states)] if states else []
        conditions += [JOBS.c.name == name] if name else []
        query = JOBS.select().where(*conditions).order_by(JOBS.c.number.desc()).limit(limit)
        with self.engine.connect() as connection:
            return connection.execute(query).all()

    def counts(self) -> dict[str, int]:
        query = sa.select(JOBS.c.state, sa.func.count()).group_by(JOBS.c.state)
        with self.engine.connect() as connection:
            return dict(connection.execute(query).tuples().all())

    def cancel(self, job_id: str) -> Entry:
        """A running job's worker sees the new state, and stops its process."""
        while (entry := self.find(job_id)).state in UNDER_WAY:  # It may start or move meanwhile.
            changed = self.change(entry, [entry.state], state="cancelled", ended=time.time())
            if changed and entry.state == "queued":
                self._dbos.cancel_workflow(_workflow_id(entry))
        if entry.state != "cancelled":
            raise ConflictError(f"Job {job_id} has already {entry.state}.")
        return entry

    def resume(self, entry: Entry, keys: dict[str, Any]) -> Entry:
        afresh = {"state": "queued", "starts": 0, "kills": 0, "ended": None, "ending": {}}
        update = _update(entry, RESUMABLE).values(job=keys, turn=entry.turn + 1, **afresh)
        with self.engine.begin() as connection:
            if resumed := connection.execute(update).first():
                return self._enqueue(connection, resumed)
        state = self.find(entry.id).state
        raise ConflictError(
            f"Job {entry.id} {'has' if state == 'succeeded' else 'is'} {state}. Only a job that "
            "failed or was cancelled can be resumed."
        )

    def change(self, entry: Entry, states: Sequence[str], **values: Any) -> Entry | None:
        """None, and no change, unless the job is in the same turn and in one of `states`."""
        with self.engine.begin() as connection:
            return connection.execute(_update(entry, states).values(values)).first()

    def taken(self) -> list[Taken]:
        pending = self._dbos.list_workflows(status="PENDING", load_input=False, load_output=False)
        named = [(*each.workflow_id.split("."), str(each.executor_id)) for each in pending]
        return [Taken(job_id, int(turn), worker) for job_id, turn, worker in named]

    def take_back(self, job: Taken) -> bool:
        """From a dead worker. False if the job has ended, or another worker was first."""
        update = _update(job, UNDER_WAY).values(state="queued", turn=job.turn + 1)
        with self.engine.begin() as connection:
            if entry := connection.execute(update).first():
                self._enqueue(connection, entry, priority=_INTERRUPTED)
        self._dbos.cancel_workflow(_workflow_id(job))
        return entry is not None

    def announce_service(self, home: Home, data_folders: Sequence[str]) -> None:
        write_record(home.queue_address, {"address": address_of(self.engine.url)})
        with self.engine.begin() as connection:
            connection.execute(SERVICE.delete())
            connection.execute(
                SERVICE.insert().values(home=str(home.root), data_folders=data_folders)
            )

    def service(self) -> Any:
        """None until one has started."""
        with self.engine.connect() as connection:
            return connection.execute(SERVICE.select()).first()

    def _first(self, condition: sa.ColumnElement[bool]) -> Entry | None:
        with self.engine.connect() as connection:
            return connection.execute(JOBS.select().where(condition)).first()

    def _enqueue(self, connection: sa.Connection, entry: Entry, priority: int = _NEW) -> Entry:
        options: Any = {
            "workflow_name": WORKFLOW,
            "queue_name": QUEUE,
            "workflow_id": _workflow_id(entry),
            "app_version": APPLICATION_VERSION,
            "priority": priority,
        }
        self._dbos.enqueue_in_transaction(connection, options, entry.id, entry.turn)
        return entry


def _update(entry: Entry | Taken, states: Sequence[str]) -> Any:
    is_same = (JOBS.c.id == entry.id) & (JOBS.c.turn == entry.turn)
    return JOBS.update().where(is_same, JOBS.c.state.in_(states)).returning(JOBS)


def _workflow_id(entry: Entry | Taken) -> str:
    return f"{entry.id}.{entry.turn}"
