"""Request bodies of bounded size, and errors as `{"error": message}`."""

import asyncio
import gzip
import io
import json
import zlib
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Any

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from recurra.errors import InputError, RecurraError
from recurra.limits import MAX_BYTES_UNDER_WAY, MAX_REQUEST_BYTES, MAX_UPLOAD_SECONDS, MAX_VALUES
from recurra.serving.faults import StatusError, http_status

JSON = "application/json"
SMALL_BYTES = 128 << 10


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise _too_large(limit)
        yield chunk


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, limit)])


class Budget:
    """Bounds the bytes of all the model server's requests that are under way."""

    def __init__(self) -> None:
        self.free = MAX_BYTES_UNDER_WAY
        self._inflating = asyncio.Semaphore(2)

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        """Inflated, if it came as gzip."""
        with ExitStack() as held:
            body = await self._receive(request, held)
            if request.headers.get("content-encoding", "").lower() == "gzip":
                async with self._inflating:
                    body = await asyncio.to_thread(_inflate, body)
                held.enter_context(self.holding(len(body)))
            yield body

    @contextmanager
    def holding(self, size: int, so_far: int = 0) -> Iterator[None]:
        """A small request always gets by, however many large ones have stalled."""
        if size > self.free and so_far + size > SMALL_BYTES:
            raise StatusError("UNAVAILABLE", "Too many large requests are under way. Try again.")
        self.free -= size
        try:
            yield
        finally:
            self.free += size

    async def _receive(self, request: Request, held: ExitStack) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(MAX_UPLOAD_SECONDS):
                async for chunk in stream_body(request, MAX_REQUEST_BYTES):
                    held.enter_context(self.holding(len(chunk), len(body)))
                    body += chunk
        except TimeoutError:
            raise HTTPException(408, f"The body took over {MAX_UPLOAD_SECONDS} seconds.") from None
        return bytes(body)


def _inflate(body: bytes) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_REQUEST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"JSON Parse error: the body is not whole gzip ({error}).") from None
    if len(inflated) > MAX_REQUEST_BYTES:
        raise _too_large(MAX_REQUEST_BYTES, ", once inflated")
    return inflated


def _too_large(limit: int, when: str = "") -> HTTPException:
    size = f"{limit >> 20:,} MiB" if limit >> 20 else f"{limit >> 10} KiB"
    return HTTPException(413, f"The request is over the limit of {size}{when}.")


def parse_request(body: bytes) -> dict[str, Any]:
    """As TF Serving does, it takes a bare NaN, and ignores what follows the object."""
    # Each list or number takes many times its bytes once parsed.
    if len(body) > MAX_VALUES and sum(map(body.count, b",[{")) > MAX_VALUES:
        raise HTTPException(413, f"The request is over the limit of {MAX_VALUES:,} values.")
    try:
        return _as_object(from_json(body, cache_strings=False))
    except ValueError as error:
        if not str(error).startswith("trailing characters"):
            raise InputError(f"JSON Parse error: {error}") from None
    return _as_object(from_json(body, allow_partial=True, cache_strings=False))


def parse_object(body: bytes) -> dict[str, Any]:
    try:
        return _as_object(json.loads(body))
    except (ValueError, RecursionError) as error:
        raise InputError(f"JSON Parse error: {error}") from None


def _as_object(parsed: Any) -> dict[str, Any]:
    if not isinstance(parsed, dict):
        raise InputError("The body must be a JSON object.")
    return parsed


def json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(json.dumps(content), status, headers, media_type=JSON)


def error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    return json_response({"error": str(error)}, http_status(error))


# Starlette logs only what reaches the handler of Exception itself.
ERROR_HANDLERS: dict[Any, Any] = dict.fromkeys(
    [HTTPException, RecurraError, Exception], error_response
)
