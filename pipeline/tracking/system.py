"""The figures of a run's "System metrics" tab. MLflow's own sampler ends at the first outage."""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from recurra.pipeline.tracking.run import Run

_SECONDS_BETWEEN_SAMPLES = 5
_MEGABYTE = 1e6


@contextmanager
def sampling_the_system(run: Run, disk: Path, started: float) -> Iterator[None]:
    """A sample's step is its seconds since `started`, so that a resumed job's follow on."""
    process, stop = psutil.Process(), threading.Event()

    def sample() -> None:
        psutil.cpu_percent()  # Each call gives the mean since the thread's last.
        seconds = 1
        while not stop.wait(seconds):
            figures = {
                "cpu_utilization_percentage": psutil.cpu_percent(),
                "system_memory_usage_percentage": psutil.virtual_memory().percent,
                "job_memory_usage_megabytes": process.memory_info().rss / _MEGABYTE,
                "disk_available_megabytes": shutil.disk_usage(disk).free / _MEGABYTE,
            }
            named = {f"system/{name}": value for name, value in figures.items()}
            run.log_points(round(time.time() - started), named)
            seconds = _SECONDS_BETWEEN_SAMPLES

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield
    finally:
        stop.set()
        sampler.join()
