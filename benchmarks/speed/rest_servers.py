"""Starts and stops the servers that the benchmarks compare."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

import recurra.pipeline  # noqa: F401  Turns telemetry off, for the peers too.

HERE = Path(__file__).resolve().parent
BIN = Path(sys.executable).parent

_START_SECONDS = 180
# Through the environment, as `mlflow models serve` has no options for its uvicorn.
_UVICORN = {
    "UVICORN_LOOP": "uvloop",
    "UVICORN_HTTP": "httptools",
    "UVICORN_ACCESS_LOG": "false",
    "UVICORN_TIMEOUT_WORKER_HEALTHCHECK": str(_START_SECONDS),  # TensorFlow is slow to import.
}
# No signature, so MLflow checks no schema and builds no data frame.
_MLMODEL = {"flavors": {"python_function": {"loader_module": "rest_peers"}}}


class Setup(NamedTuple):
    """A peer's processes, and the threads of each. Inter-op -1 runs ops in the request's thread."""

    workers: int
    intra_op: int
    inter_op: int

    @classmethod
    def parse(cls, text: str) -> "Setup":
        return cls(*map(int, text.split(",")))

    def __str__(self) -> str:
        return f"workers {self.workers}, intra-op {self.intra_op}, inter-op {self.inter_op}"


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    log: Path
    url: str = ""
    setup: Setup | None = None

    def processes(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def wait_for(self, text: str, times: int = 1) -> str:
        """Returns the log, once it has `text` that often."""
        deadline = time.monotonic() + _START_SECONDS
        while (log := self.log.read_text()).count(text) < times:
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{self.process.args} did not start:\n{self.log.read_text()}")
            time.sleep(0.1)
        return log

    def wait_until_idle(self) -> None:
        """So that its last requests, or its compiling, take nothing from the next contender."""
        processes, before = self.processes(), 0.0
        for _ in range(400):
            used = sum(sum(process.cpu_times()[:2]) for process in processes)
            if used - before < 0.015:
                return
            before = used
            time.sleep(0.05)


@contextmanager
def _running(command: list[object], environment: dict[str, str]) -> Iterator[Server]:
    with tempfile.NamedTemporaryFile("ab") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # A group of its own, so that its workers end with it.
        )
        try:
            yield Server(process, Path(log.name))
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def recurra_server(model: str) -> Iterator[Server]:
    """Returns once it is ready."""
    command = [BIN / "recurra", "serve", "--rest-port", 0, "--grpc-port", 0, "--json"]
    with _running(command, {}) as server:
        log = server.wait_for("\n}\n")
        urls, _ = json.JSONDecoder().raw_decode(log, log.index("{\n"))
        server.url = f"{urls['models']}/v1/models/{model}:predict"
        yield server


@contextmanager
def mlflow_server(export: Path, setup: Setup) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "MLmodel").write_text(json.dumps(_MLMODEL))
        command = [BIN / "mlflow", "models", "serve", "-m", folder, "--env-manager", "local"]
        with _peer(command, "invocations", export, setup) as server:
            yield server


@contextmanager
def fastapi_server(export: Path, setup: Setup) -> Iterator[Server]:
    """The export's folder is named after its model, as is the route."""
    command = [BIN / "uvicorn", "--factory", "rest_peers:create_app"]
    with _peer(command, export.name, export, setup) as server:
        yield server


def wait_for_workers(peer: Server) -> None:
    """Apart from starting, so that several peers can load at once."""
    assert peer.setup
    peer.wait_for("Application startup complete", peer.setup.workers)
    peer.wait_for("Uvicorn running on")


@contextmanager
def _peer(command: list[object], route: str, export: Path, setup: Setup) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    environment = _UVICORN | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",  # MLflow runs the first uvicorn there.
        "PYTHONPATH": str(HERE),
        "OTEL_SDK_DISABLED": "true",  # MLflow leaves FastAPI's own telemetry on.
        "PEER_MODEL": str(export),
        "PEER_INTRA_OP": str(setup.intra_op),
        "PEER_INTER_OP": str(setup.inter_op),
    }
    options = ["--host", host, "--port", port, "--workers", setup.workers]
    with _running(command + options, environment) as server:
        server.url, server.setup = f"http://{host}:{port}/{route}", setup
        yield server
