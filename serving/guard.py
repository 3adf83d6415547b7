"""What stands before every HTTP server: the token, and defences against pages in a browser."""

import base64
import secrets
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from recurra.serving.secret import is_loopback

TOKEN_NEEDED = "Send RECURRA_TOKEN as 'Authorization: Bearer TOKEN', or as the password."


def has_token(authorization: str, token: str) -> bool:
    return secrets.compare_digest(_password(authorization), token.encode())


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(Headers(scope=scope)) or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "")
        if self._token and not has_token(headers.get("authorization", ""), self._token):
            challenge = {"WWW-Authenticate": 'Basic realm="Recurra"'}
            return JSONResponse({"error": TOKEN_NEEDED}, 401, challenge)
        # A page can point a name of its own at 127.0.0.1, but it cannot change the Host header.
        if not self._token and not _names_loopback(host):
            message = "Use 127.0.0.1 or localhost. Other host names need RECURRA_TOKEN."
            return JSONResponse({"error": message}, 403)
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return JSONResponse({"error": "Requests from other sites' pages are refused."}, 403)
        return None


@lru_cache(16)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _password(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() != "basic":
        return credentials.encode("latin-1")
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
