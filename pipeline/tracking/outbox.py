"""Calls to MLflow, made in order by a thread, so that training neither waits nor fails for them."""

import logging
import queue
import threading
import time
from collections.abc import Callable

from recurra.pipeline.tracking.store import LostRaceError, OutageError, Store

_SECONDS_BETWEEN_TRIES = 2

_log = logging.getLogger(__name__)


class Outbox:
    """A call is repeated for as long as MLflow is down, so it must be harmless to repeat."""

    def __init__(self, store: Store, on_outage: Callable[[OutageError], None]) -> None:
        self._store = store
        self._on_outage = on_outage
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._outage: OutageError | None = None
        self._failure: Exception | None = None
        threading.Thread(target=self._deliver, daemon=True).start()

    def put(self, call: Callable[[], object]) -> None:
        self._calls.put(call)

    def check(self) -> None:
        """Raises the first failure that repeating cannot mend."""
        if self._failure:
            raise self._failure

    def wait(self, patience_seconds: float) -> OutageError | None:
        """Until every call so far is made. Gives up, with the outage, once patience runs out."""
        delivered, deadline = threading.Event(), time.monotonic() + patience_seconds
        self.put(delivered.set)
        while not delivered.wait(0.05):
            if (outage := self._outage) and time.monotonic() >= deadline:
                return outage
        return None

    def _deliver(self) -> None:
        while True:
            call = self._calls.get()
            while not self._try(call):
                time.sleep(_SECONDS_BETWEEN_TRIES)
            if self._outage:
                _log.info("MLflow answers again.")
            self._outage = None

    def _try(self, call: Callable[[], object]) -> bool:
        try:
            try:
                self._make(call)
            except LostRaceError:
                self._make(call)  # Now it finds the row.
        except OutageError as outage:
            if not self._outage:
                self._on_outage(outage)
            self._outage = outage
            return False
        except Exception as error:
            self._failure = self._failure or error
        return True

    def _make(self, call: Callable[[], object]) -> None:
        with self._store.explaining_faults():
            call()
