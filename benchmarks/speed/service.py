"""Times the job API with 10,000 stored jobs, while a job trains on every core.

With RECURRA_DATABASE_URL, which must name an empty database, the queue is in PostgreSQL.
"""

import os
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from recurra import Client
from recurra.pipeline.home import Home
from recurra.pipeline.service.queue import Queue
from recurra.pipeline.service.settings import Settings
from recurra.pipeline.service.supervisor import start

STORED_JOBS = 10_000
NAMES = 100
REQUESTS = 500
CLIENTS = (1, 4)
SMALL_JOB = Path(__file__).parents[2] / "examples" / "tickets.yaml"
LONG_JOB = {
    "name": "busy",
    "task": "transduce",
    "data": {"synthetic": "copy"},
    "model": {"units": 256},
    "training": {"epochs": 10_000, "max_minutes": 60},
}


def store_copies(job_id: str) -> list[str]:
    """Of a job that has really run, so that each has a whole result."""
    queue, ids = Queue(Home.current()), []
    model = queue.find(job_id)
    for number in range(STORED_JOBS):
        entry = queue.submit(model.job | {"name": f"model-{number % NAMES}"}, "")
        queue.cancel(entry.id)
        if number % 50:
            ending = {"ending": model.ending, "progress": model.progress}
            queue.change(entry, ["cancelled"], state="succeeded", **ending)
        ids.append(entry.id)
    return ids


def milliseconds(url: str, path: Callable[[], str], clients: int) -> np.ndarray:
    """Each client sends its next request as soon as it has an answer."""

    def ask(_: int) -> list[float]:
        times = []
        with httpx.Client(base_url=url, trust_env=False) as http:
            for _ in range(REQUESTS // clients):
                started = time.perf_counter()
                http.get(path()).raise_for_status()
                times.append(1000 * (time.perf_counter() - started))
        return times

    with ThreadPoolExecutor(clients) as pool:
        return np.concatenate(list(pool.map(ask, range(clients))))


def submit_at_once(url: str) -> list[str]:
    def submit_ten(_: int) -> list[str]:
        client = Client(url)
        return [client.submit(SMALL_JOB)["id"] for _ in range(10)]

    with ThreadPoolExecutor(20) as pool:
        return [job_id for ids in pool.map(submit_ten, range(20)) for job_id in ids]


def measure(url: str) -> None:
    client, rng = Client(url), random.Random(0)
    ids = store_copies(client.wait(client.submit(SMALL_JOB)["id"])["id"])
    busy = client.submit(LONG_JOB)["id"]
    while not client.job(busy)["progress"].get("seconds_left"):
        time.sleep(1)

    paths = {
        "Status of the running job": lambda: f"/v1/jobs/{busy}",
        "Status of any job": lambda: f"/v1/jobs/{rng.choice(ids)}",
        "The newest 50": lambda: "/v1/jobs",
        "Any page of 50": lambda: f"/v1/jobs?before={rng.choice(ids)}",
        "50 by state": lambda: "/v1/jobs?state=cancelled",
        "50 by name": lambda: f"/v1/jobs?name=model-{rng.randrange(NAMES)}",
    }
    print("| Request |" + "".join(f" Median, 95th percentile at {n} |" for n in CLIENTS))
    print("| --- " * (1 + len(CLIENTS)) + "|")
    for title, path in paths.items():
        figures = (np.percentile(milliseconds(url, path, n), [50, 95]) for n in CLIENTS)
        print(f"| {title} |" + "".join(f" {a:.1f}, {b:.1f} ms |" for a, b in figures), flush=True)

    started = time.perf_counter()
    accepted = set(submit_at_once(url))
    seconds = time.perf_counter() - started
    print(f"\n20 clients uploaded and submitted {len(accepted)} jobs in {seconds:.1f} s.")
    assert client.job(busy)["state"] == "running"


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["RECURRA_HOME"] = home
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        ports = dict.fromkeys(("jobs", "mlflow", "models"), 0)
        with start("127.0.0.1", ports, Settings()) as service:
            service.wait_until_ready(*service.parts)
            measure(service.urls["jobs"])


if __name__ == "__main__":
    main()
