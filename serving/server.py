"""Runs REST and gRPC on one event loop, before one engine."""

import socket
from collections.abc import Callable

import uvicorn

from recurra.serving.engine import Engine
from recurra.serving.rpc import create_server


async def serve(
    engine: Engine,
    http: uvicorn.Server,
    listener: socket.socket,
    grpc_address: str,
    token: str | None,
    on_ready: Callable[[int], None],
) -> None:
    """Until `http` is told to stop. `on_ready` gets the port of gRPC."""
    rpc, port = create_server(engine, grpc_address, token)
    async with engine.running():
        await rpc.start()
        try:
            on_ready(port)
            await http.serve([listener])
        finally:
            await rpc.stop(grace=1)
