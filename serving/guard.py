"""What stands before every HTTP server: the token, and defences against pages in a browser."""

import base64
import ipaddress
import os
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def current_token() -> str | None:
    return os.environ.get("RECURRA_TOKEN") or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(Headers(scope=scope)) or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "")
        if self._token and not secrets.compare_digest(_password(headers), self._token.encode()):
            message = "Send RECURRA_TOKEN as 'Authorization: Bearer TOKEN', or as the password."
            challenge = {"WWW-Authenticate": 'Basic realm="Recurra"'}
            return JSONResponse({"error": message}, 401, challenge)
        # A page can point a name of its own at 127.0.0.1, but it cannot change the Host header.
        if not self._token and not is_loopback(_name_in(host)):
            message = "Use 127.0.0.1 or localhost. Other host names need RECURRA_TOKEN."
            return JSONResponse({"error": message}, 403)
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return JSONResponse({"error": "Requests from other sites' pages are refused."}, 403)
        return None


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _password(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.encode("latin-1")
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
