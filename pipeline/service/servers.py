"""The three servers. Each runs in a child process, on a socket that the supervisor has bound."""

import gc
import os
import socket
from pathlib import Path
from typing import Any

import uvicorn
import uvloop

from recurra.cores import CPU_ONLY
from recurra.pipeline.home import Home
from recurra.pipeline.processes import Report
from recurra.serving.guard import Guard
from recurra.serving.lean import import_tensorflow
from recurra.serving.secret import current_token


def jobs(report: Report, listener: int, data_folders: list[str], mlflow_url: str) -> None:
    from recurra.pipeline.service.api import create_app
    from recurra.pipeline.service.queue import Queue

    home = Home.current()
    queue = Queue(home)
    queue.announce_service(home, data_folders)
    app = create_app(queue, home, list(map(Path, data_folders)), mlflow_url)
    _serve(app, listener, report)


def mlflow(report: Report, listener: int) -> None:
    from recurra.pipeline.tracking.ui import user_interface

    # With a token, the guard decides who may come in, under any host name.
    _serve(user_interface(Home.current(), not current_token()), listener, report)


def models(report: Report, listener: int, grpc_address: str) -> None:
    # Or the first model to load would decide how many threads every other one has.
    os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"
    os.environ |= CPU_ONLY
    import_tensorflow()
    from recurra.serving.engine import Engine
    from recurra.serving.repository import Repository
    from recurra.serving.rest import Application
    from recurra.serving.server import serve

    gc.freeze()  # A full collection would stall every request, to walk TensorFlow's modules.
    engine = Engine(Repository(Home.current().models))
    http, ready = _server(Application(engine)), {"ready": True}
    sockets = socket.socket(fileno=listener), grpc_address
    uvloop.run(serve(engine, http, *sockets, current_token(), lambda _: report(ready)))


def _serve(app: Any, listener: int, report: Report) -> None:
    server = _server(app)
    report({"ready": True})
    server.run([socket.socket(fileno=listener)])


def _server(app: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        Guard(app, current_token()),
        lifespan="off",  # MLflow's would go looking for Docker containers to remove.
        ws="none",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config)
