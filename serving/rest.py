"""The model server's HTTP application: TF Serving's routes, and ours beside them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from pydantic import Field, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from recurra.errors import InputError, RecurraError
from recurra.limits import MAX_STREAM_IDLE_SECONDS
from recurra.options import Options
from recurra.serving import tf_routes
from recurra.serving.bodies import (
    ERROR_HANDLERS,
    JSON,
    error_response,
    json_response,
    parse_request,
)
from recurra.serving.engine import Engine
from recurra.serving.overview import describe_models


class _Opening(Options):
    model: str
    version: str | None = None  # A number or a label.
    idle_seconds: Annotated[float, Field(gt=0, le=MAX_STREAM_IDLE_SECONDS)] = 600


class Application:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        handlers: list[tuple[str, str, Callable[[Request], Awaitable[Response]]]] = [
            ("GET", "/health", self._health),
            ("GET", "/models", self._models),
            ("GET", "/metrics", self._metrics),
            ("GET", "/monitoring/prometheus/metrics", self._metrics),
            ("POST", "/streams", self._open),
            ("GET", "/streams/{id}", self._show),
            ("DELETE", "/streams/{id}", self._close),
            ("POST", "/streams/{id}/reset", self._reset),
            ("PUT", "/streams/{id}/chunks/{number}", self._send),
        ]
        routes = [Route(path, handler, methods=[method]) for method, path, handler in handlers]
        self._additions = Starlette(routes=routes, exception_handlers=ERROR_HANDLERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["raw_path"][:4].lower() != b"/v1/":
            return await self._additions(scope, receive, send)
        request = Request(scope, receive)
        try:
            response = await tf_routes.answer(self._engine, request)
        except asyncio.CancelledError:
            response = json_response({"error": "The server is stopping. Try again."}, 503)
        except Exception as error:
            if not isinstance(error, RecurraError | HTTPException | ClientDisconnect):
                logging.exception("Cannot answer %s", scope["path"])
            response = error_response(request, error)
        return await response(scope, receive, send)

    async def _health(self, _: Request) -> Response:
        return json_response({"healthy": True, "loaded_versions": len(self._engine.loader)})

    async def _models(self, _: Request) -> Response:
        models = await asyncio.to_thread(describe_models, self._engine.loader.repository)
        return json_response({"models": models})

    async def _metrics(self, _: Request) -> Response:
        return Response(self._engine.metrics.as_text(), media_type="text/plain; version=0.0.4")

    async def _open(self, request: Request) -> Response:
        async with self._engine.budget.body_of(request) as body:
            given = await self._engine.convert(len(body), parse_request, body)
        try:
            opening = _Opening.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{str(problem['loc'][0])[:60]}: {problem['msg']}.") from None
        version = opening.version
        is_number = version is not None and version.isdecimal() and len(version) < 19
        wanted: Any = (int(str(version)), None) if is_number else (None, version)
        model = await self._engine.loader.find(opening.model, *wanted)
        stream = self._engine.streams.open(model, opening.idle_seconds)
        return json_response(stream.description(), 201, {"Location": f"/streams/{stream.id}"})

    async def _show(self, request: Request) -> Response:
        return json_response(self._engine.streams.find(request.path_params["id"]).description())

    async def _close(self, request: Request) -> Response:
        stream = await self._engine.streams.close(request.path_params["id"])
        return json_response(stream.description())

    async def _reset(self, request: Request) -> Response:
        stream = await self._engine.streams.reset(request.path_params["id"])
        return json_response(stream.description())

    async def _send(self, request: Request) -> Response:
        engine = self._engine
        stream_id, number = request.path_params["id"], request.path_params["number"]
        with engine.metrics.observing("Stream", "REST") as observation:
            observation.model_name = engine.streams.find(stream_id).version.name
            if not number.isdecimal() or len(number) > 18:
                raise InputError("Chunks are numbered 0, 1, 2 and so on.")
            async with self._engine.budget.body_of(request) as body:
                given = await engine.convert(len(body), parse_request, body)
                if list(given) != ["instance"]:
                    raise InputError('Send {"instance": STEPS}, with the steps as for :predict.')
                reply = await engine.streams.send(stream_id, int(number), given["instance"], body)
        return Response(reply, media_type=JSON)
