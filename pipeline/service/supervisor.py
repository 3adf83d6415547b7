"""Starts the service's processes together, keeps them up, and stops them together."""

import errno
import math
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any, NoReturn

from filelock import FileLock, Timeout

from recurra.cores import usable_cores
from recurra.errors import InputError, RecurraError
from recurra.pipeline.gpus import usable_gpus
from recurra.pipeline.home import Home
from recurra.pipeline.processes import Child
from recurra.pipeline.service.settings import Settings
from recurra.pipeline.service.shares import shares_of
from recurra.serving.secret import current_token, is_loopback

_PORT_OPTIONS = {
    "jobs": "--port",
    "mlflow": "--mlflow-port",
    "models": "--rest-port",
    "grpc": "--grpc-port",
}
_LONGEST_PAUSE = 15


class Service:
    """`parts` start the processes: one for each server, and a worker for each job at once."""

    def __init__(self, urls: dict[str, str], parts: dict[str, Callable[[], Child]]) -> None:
        self.urls = urls
        self.parts = parts
        self._children = {name: start_part() for name, start_part in parts.items()}

    def wait_until_ready(self, *names: str) -> None:
        for name in names:
            if name in self._children:
                self._children[name].next_event()

    def watch(self, on_restart: Callable[[str], None]) -> NoReturn:
        """Until Ctrl-C, starts again any part that ends. Its port stays open, so clients wait."""
        pauses = dict.fromkeys(self.parts, 0.0)
        started_at = dict.fromkeys(self.parts, -math.inf)
        while True:
            time.sleep(0.2)
            for name, child in self._children.items():
                age = time.monotonic() - started_at[name]
                if child.has_ended and age >= pauses[name]:
                    on_restart(f"The {name} process has ended, and starts again. {_cause(child)}")
                    child.stop()
                    # Ever less often, for one that keeps failing.
                    pauses[name] = min(2 * pauses[name], _LONGEST_PAUSE) if age < 60 else 1
                    self._children[name], started_at[name] = self.parts[name](), time.monotonic()

    def close(self) -> None:
        for child in self._children.values():
            child.ask_to_stop()  # Before any is waited for, so that they end at once.
        for child in self._children.values():
            child.stop()


def _cause(child: Child) -> str:
    try:
        child.result()
    except RecurraError as error:
        return str(error)
    return ""


@contextmanager
def start(host: str, ports: Mapping[str, int], settings: Settings) -> Iterator[Service]:
    """Starts the servers that `ports` names. Port 0 stands for any free one."""
    if not is_loopback(host) and not current_token():
        raise InputError(
            f"--host {host} lets other machines in. Set RECURRA_TOKEN to a secret that they must "
            "send, or leave --host out."
        )
    home = Home.current()
    with ExitStack() as stack:
        urls, listeners = {}, {}
        # All ports first, so that a busy one is reported before anything has started.
        for name, port in ports.items():
            if name == "mlflow" and home.tracking_server:
                urls[name] = home.tracking_server
                continue
            listeners[name] = stack.enter_context(_listen(host, port, _PORT_OPTIONS[name]))
            address = f"[{host}]" if ":" in host else host
            urls[name] = f"http://{address}:{listeners[name].getsockname()[1]}"
        if reserved := listeners.pop("grpc", None):
            urls["grpc"] = urls["grpc"].removeprefix("http://")
            grpc_address = stack.enter_context(_handed_over(reserved))
        if "jobs" in ports:
            stack.enter_context(_sole_service(home))

        parts = _workers(settings) if "jobs" in ports else {}
        for name, listener in listeners.items():
            arguments: dict[str, Any] = {"listener": listener.fileno()}
            if name == "jobs":
                arguments |= {"data_folders": settings.data_folders, "mlflow_url": urls["mlflow"]}
            if name == "models":
                arguments["grpc_address"] = grpc_address
            function, log = f"{__package__}.servers:{name}", home.logs / f"{name}.log"
            parts[name] = partial(Child, function, arguments, log, [listener.fileno()])
        yield stack.enter_context(closing(Service(urls, parts)))


def start_workers(settings: Settings) -> closing[Service]:
    """For a service that runs elsewhere."""
    return closing(Service({}, _workers(settings)))


def _workers(settings: Settings) -> dict[str, Callable[[], Child]]:
    log = Home.current().logs / "worker.log"
    shares = shares_of(usable_cores(), usable_gpus(), settings.jobs_at_once)
    return {
        f"worker {number}".removesuffix(" 1"): partial(
            Child, f"{__package__}.worker:work", {"settings": asdict(settings), "share": share}, log
        )
        for number, share in enumerate(shares, start=1)
    }


def is_free(host: str, port: int) -> bool:
    try:
        _listen(host, port, "").close()
    except RecurraError:
        return False
    return True


def _listen(host: str, port: int, option: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise RecurraError(
                f"Port {port} is in use. Stop the program that has it, or choose another with "
                f"{option}."
            ) from None
        raise RecurraError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and {option}."
        ) from None


@contextmanager
def _handed_over(listener: socket.socket) -> Iterator[str]:
    """Frees the listener's address for gRPC, which cannot take a socket that is open."""
    host, port, *_ = address = listener.getsockname()
    with socket.socket(listener.family) as keeper:
        listener.close()
        # Bound but not listening, it keeps the port from being given out as a free one.
        if sys.platform == "linux":
            keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            keeper.bind(address)
        yield f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextmanager
def _sole_service(home: Home) -> Iterator[None]:
    """A home has one queue, and one list of data folders."""
    home.create()
    lock = FileLock(home.lock("up"), timeout=0.5)  # A worker may be looking at it.
    try:
        lock.acquire()
    except Timeout:
        raise RecurraError(
            f"Recurra is already up on {home.root}. Stop it, or set RECURRA_HOME to another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()
