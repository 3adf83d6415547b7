"""What `recurra worker` makes sure of before it takes a job of a service on another machine."""

import os
import time
from collections.abc import Callable

from recurra.errors import InputError
from recurra.pipeline.home import Home
from recurra.pipeline.service.database import URL_VARIABLE, address_of
from recurra.pipeline.service.presence import is_held
from recurra.pipeline.service.queue import Queue


def join_service(home: Home, note: Callable[[str], None]) -> None:
    if not os.environ.get(URL_VARIABLE):
        raise InputError(
            f"A worker needs the service's PostgreSQL. Give it as --database or {URL_VARIABLE}, "
            "as for `recurra up`."
        )
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        raise InputError(
            "A worker needs the service's MLflow. Set MLFLOW_TRACKING_URI to its address, such as "
            "http://SERVICE:5000, and MLFLOW_TRACKING_TOKEN to any RECURRA_TOKEN that it has."
        )
    queue = Queue(home)
    if not _is_up(home, queue):
        note(
            f"Waiting for `recurra up` on {address_of(queue.engine.url)} and {home.root}. If it is "
            "running, check that this is its database and its folder, shared with file locks."
        )
    while not _is_up(home, queue):
        time.sleep(1)


def _is_up(home: Home, queue: Queue) -> bool:
    service = queue.service()
    if service and service.home != str(home.root):
        raise InputError(
            f"The service keeps its uploads, checkpoints and models in {service.home}. Share that "
            f"folder at the same path, and set RECURRA_HOME to it, not to {home.root}."
        )
    # Seeing its lock shows that locks reach this machine. Without them, jobs would run twice.
    return bool(service) and is_held(home.lock("up"))
