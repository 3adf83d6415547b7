"""Starts servers together and stops them together."""

import errno
import select
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout

from recurra.errors import InputError, RecurraError
from recurra.pipeline.home import Home
from recurra.pipeline.processes import Child
from recurra.serving.guard import current_token, is_loopback

_PORT_OPTIONS = {"jobs": "--port", "mlflow": "--mlflow-port", "models": "--rest-port"}


@dataclass(frozen=True)
class Service:
    urls: dict[str, str]
    children: dict[str, Child]

    def wait_until_ready(self, *servers: str) -> None:
        for name in servers:
            if name in self.children:
                self.children[name].next_event()

    def watch(self) -> NoReturn:
        """Blocks until Ctrl-C, or until a server fails."""
        (ended, *_), _, _ = select.select(list(self.children.values()), [], [])
        ended.result()
        raise RecurraError("A server was stopped from outside, so the others were stopped too.")


@contextmanager
def start(
    host: str, ports: Mapping[str, int], data_folders: Sequence[Path] = ()
) -> Iterator[Service]:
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
        if "jobs" in ports:
            stack.enter_context(_sole_worker(home))

        children: dict[str, Child] = {}
        for name, listener in listeners.items():
            arguments: dict[str, Any] = {"listener": listener.fileno()}
            if name == "jobs":
                folders = [str(folder.resolve()) for folder in data_folders]
                arguments |= {"data_folders": folders, "mlflow_url": urls["mlflow"]}
            function, log = f"{__package__}.servers:{name}", home.logs / f"{name}.log"
            child = Child(function, arguments, log, [listener.fileno()])
            children[name] = stack.enter_context(child)
            listener.close()
        for child in children.values():
            stack.callback(child.ask_to_stop)  # Before any is waited for, so they end at once.
        yield Service(urls, children)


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
def _sole_worker(home: Home) -> Iterator[None]:
    """A second worker would take the first one's running job for an interrupted one."""
    home.root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(home.root / ".up.lock", timeout=0)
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
