"""HTTP to one of our servers, with its errors raised as ours."""

import ssl
from typing import Any
from urllib.parse import quote

import httpx

from recurra.errors import InputError, RecurraError
from recurra.serving.secret import current_token, is_loopback

_USERS_FAULTS = (400, 404, 409, 413)


class UnreachableError(RecurraError):
    """The server is down or busy, so the request may succeed later."""


class Connection:
    """`server` and `remedy` are for the message when nothing answers."""

    def __init__(self, url: str, token: str | None, server: str, remedy: str) -> None:
        self._place, self._remedy = f"{server} at {url}", remedy
        token = token or current_token()
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={b"Authorization": f"Bearer {token}".encode()} if token else None,
                timeout=httpx.Timeout(120, connect=5),
                # Loading the certificate authorities takes longer than the request.
                verify=httpx.URL(url).scheme != "http" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                # A proxy from the environment cannot reach this machine, and need not see the data.
                trust_env=not is_loopback(httpx.URL(url).host),
            )
        except httpx.InvalidURL as error:
            raise InputError(f"{url!r} is not a URL ({error}). {remedy}") from None

    def request(
        self, method: str, path: str, is_text: bool = False, **options: Any
    ) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
            if response.is_success:
                if is_text or "json" in response.headers["content-type"]:
                    return response
                raise ValueError
            if response.status_code in _USERS_FAULTS:
                raise InputError(response.json()["error"])
            kind = UnreachableError if response.status_code == 503 else RecurraError
            raise kind(response.json()["error"])
        except httpx.LocalProtocolError:  # Its own message would show the token.
            raise InputError("The token has a line break, or a space at its end.") from None
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
        except (ValueError, LookupError, TypeError):
            cause = f"something else answered, with status {response.status_code}"
        raise UnreachableError(f"Cannot reach {self._place} ({cause}). {self._remedy}")


def path_segment(name: object) -> str:
    # Dots too, or the name `..` would lead to another route.
    return quote(str(name) or " ", safe="").replace(".", "%2E")
