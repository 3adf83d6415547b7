"""Prometheus metrics. Those that TF Serving has keep its names, labels and units."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest

from recurra.serving.faults import code_of

_MICROSECONDS = [100 * 2**power for power in range(19)]


@dataclass
class Observation:
    model_name: str = ""  # Set once the model is found, so that no client can invent series.


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        # A gauge, as the library would add _total to a counter's name.
        self._requests = Gauge(
            ":tensorflow:serving:request_count",
            "Requests so far.",
            ["model_name", "status"],
            registry=registry,
        )
        self._latency = Histogram(
            ":tensorflow:serving:request_latency",
            "Microseconds to answer a request that succeeds.",
            ["model_name", "API", "entrypoint"],
            registry=registry,
            buckets=_MICROSECONDS,
        )
        self.batch_sizes = Histogram(
            "recurra_batch_requests",
            "Requests that one run of a model answers.",
            registry=registry,
            buckets=[2**power for power in range(7)],
        )

    def follow(self, name: str, description: str, read: Callable[[], float]) -> None:
        Gauge(name, description, registry=self._registry).set_function(read)

    @contextmanager
    def observing(self, api: str, entrypoint: str) -> Iterator[Observation]:
        observation, started = Observation(), time.perf_counter()
        try:
            yield observation
        except Exception as error:
            self._requests.labels(observation.model_name, code_of(error)).inc()
            raise
        self._requests.labels(observation.model_name, "OK").inc()
        latency = self._latency.labels(observation.model_name, api, entrypoint)
        latency.observe(1e6 * (time.perf_counter() - started))

    def as_text(self) -> bytes:
        return generate_latest(self._registry)
