"""Request bodies of bounded size, and errors as `{"error": message}`."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from recurra.errors import ConflictError, InputError, NotFoundError, RecurraError

_STATUSES = {NotFoundError: 404, ConflictError: 409, InputError: 400}


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    size = f"{limit >> 20:,} MiB" if limit >> 20 else f"{limit >> 10} KiB"
    too_large = HTTPException(413, f"The request is over the limit of {size}.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        limit -= len(chunk)
        if limit < 0:
            raise too_large
        yield chunk


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, limit)])


def parse_object(body: bytes) -> dict[str, Any]:
    """With `json`, which reads the bare NaN of TF Serving's protocol as faster parsers do not."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"JSON Parse error: {error}") from None
    if not isinstance(parsed, dict):
        raise InputError("The body must be a JSON object.")
    return parsed


def json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(json.dumps(content), status, headers, media_type="application/json")


def _error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
    return json_response({"error": str(error)}, status)


# Starlette logs only what reaches the handler of Exception itself.
ERROR_HANDLERS: dict[Any, Any] = dict.fromkeys(
    [HTTPException, RecurraError, Exception], _error_response
)
