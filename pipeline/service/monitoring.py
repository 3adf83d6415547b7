"""The service's health, and its figures for Prometheus."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy.exc import SQLAlchemyError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recurra.pipeline.home import Home
from recurra.pipeline.service.presence import living
from recurra.pipeline.service.queue import Queue, State

_LEAST_FREE_BYTES = 100e6


class Monitor(Collector):
    def __init__(self, queue: Queue, home: Home) -> None:
        self._queue, self._home = queue, home
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._requests = Histogram(
            "recurra_request_seconds",
            "The job API's time to the start of an answer.",
            ["route", "status"],
            registry=self.registry,
        )

    def health(self) -> dict[str, bool]:
        parts = {
            "database": self._counts() is not None,
            "worker": bool(living(self._home)),
            "disk": self._free_bytes() >= _LEAST_FREE_BYTES,
        }
        return {"healthy": all(parts.values())} | parts

    def collect(self) -> Iterator[GaugeMetricFamily]:
        parts = GaugeMetricFamily("recurra_healthy", "1 if the part is well.", labels=["part"])
        for part, is_well in self.health().items():
            parts.add_metric(["all" if part == "healthy" else part], is_well)
        yield parts
        yield GaugeMetricFamily("recurra_disk_free_bytes", "In RECURRA_HOME.", self._free_bytes())
        if (counts := self._counts()) is not None:
            jobs = GaugeMetricFamily("recurra_jobs", "Jobs by state.", labels=["state"])
            for state in get_args(State):
                jobs.add_metric([state], counts.get(state, 0))
            yield jobs

    def timing(self, app: ASGIApp) -> ASGIApp:
        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            started = time.perf_counter()

            async def observe(message: Message) -> None:
                if message["type"] == "http.response.start":
                    # The route's name, not the path, of which there is no end.
                    route = getattr(scope.get("route"), "name", "none")
                    seconds = time.perf_counter() - started
                    self._requests.labels(route, message["status"]).observe(seconds)
                await send(message)

            await app(scope, receive, observe)

        return timed

    def _counts(self) -> dict[str, int] | None:
        with suppress(SQLAlchemyError):
            return self._queue.counts()
        return None

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._home.root).free
