"""The job API, from Python."""

import codecs
import os
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx

from recurra.errors import InputError
from recurra.limits import IDEMPOTENCY_KEY, MAX_UPLOAD_BYTES
from recurra.pipeline.connection import Connection, UnreachableError, path_segment
from recurra.pipeline.processes import Report

if TYPE_CHECKING:  # Listing jobs need not wait for their schema to load.
    from recurra.pipeline.job_file import JobSource

_SECONDS_BETWEEN_POLLS = 0.5
_SECONDS_OF_PATIENCE = 120
_PAGE = 500
_BYTES = "application/octet-stream"
_UNDER_WAY = ("queued", "running")


class Client:
    """`url` and `token` default to RECURRA_URL, or else this machine, and to RECURRA_TOKEN."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = url or os.environ.get("RECURRA_URL") or "http://127.0.0.1:8000"
        remedy = "Start it with `recurra up`, or check --url and RECURRA_URL."
        self._connection = Connection(self.url, token, "the job API", remedy)
        self._answered_at = -float("inf")

    def submit(
        self,
        job: "JobSource",
        overrides: Sequence[str] = (),
        idempotency_key: str | None = None,
        upload: bool = True,
    ) -> dict[str, Any]:
        """Checks a job file, or a dictionary of its keys, uploads its data and queues it.

        The same `idempotency_key` gives the same job, however often it is sent. Without `upload`,
        the paths are those of the service's own data folders.
        """
        from recurra.pipeline.submission import in_place, uploaded

        # Always a key, so that a request whose answer was lost can be sent again.
        key = secrets.token_hex(16) if idempotency_key is None else idempotency_key
        if not re.fullmatch(IDEMPOTENCY_KEY, key):
            raise InputError("An idempotency key is 1 to 200 ASCII characters, with no space.")
        keys = uploaded(job, overrides, self._upload) if upload else in_place(job, overrides)
        return self._patiently(
            "POST", "/v1/jobs", json=keys, headers={"Idempotency-Key": key}
        ).json()

    def job(self, job_id: str) -> dict[str, Any]:
        return self._request("GET", _path_of(job_id)).json()

    def jobs(
        self, state: str | Sequence[str] = (), name: str | None = None, limit: int | None = None
    ) -> list[dict[str, Any]]:
        """Newest first: every job, or those in the given states and with the given name."""
        query: dict[str, Any] = {"state": state, "limit": min(limit or _PAGE, _PAGE)}
        return list(islice(self._pages(query | ({"name": name} if name else {})), limit))

    def cancel(self, job_id: str) -> dict[str, Any]:
        return self._request("POST", f"{_path_of(job_id)}/cancel", json={}).json()

    def resume(self, job_id: str, overrides: Sequence[str] = ()) -> dict[str, Any]:
        """Queues a failed or cancelled job again, to go on from its last checkpoint."""
        from recurra.pipeline.job_file import parse_overrides

        # As text, which is checked like any value, for what JSON cannot hold.
        changes = {k: v if v is None else str(v) for k, v in parse_overrides(overrides).items()}
        return self._request("POST", f"{_path_of(job_id)}/resume", json=changes).json()

    def logs(self, job_id: str, follow: bool = False) -> Iterator[str]:
        """The lines of the job's log. With `follow`, they go on until the job ends."""
        decoder, offset, rest = codecs.getincrementaldecoder("utf-8")("replace"), 0, ""
        while True:
            job = (self._patiently if offset else self._request)("GET", _path_of(job_id)).json()
            path = f"{_path_of(job_id)}/logs"
            chunk = self._patiently("GET", path, params={"offset": offset}).content
            offset += len(chunk)
            *lines, rest = (rest + decoder.decode(chunk)).split("\n")
            yield from lines
            if not follow or job["state"] not in _UNDER_WAY:
                break
            time.sleep(_SECONDS_BETWEEN_POLLS)
        yield from filter(None, [rest])

    def wait(self, job_id: str, on_progress: Report | None = None) -> dict[str, Any]:
        """The job once it has ended, whatever its `state`. It outlasts a restart of the service."""
        while True:
            job = self._patiently("GET", _path_of(job_id)).json()
            if on_progress:
                waiting = {"stage": "Queued"} if job["state"] == "queued" else {}
                on_progress({"stage": "Starting"} | job["progress"] | waiting)
            if job["state"] not in _UNDER_WAY:
                return job
            time.sleep(_SECONDS_BETWEEN_POLLS)

    def _pages(self, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        page = self._request("GET", "/v1/jobs", params=query)
        yield from page.json()
        if "next" in page.links:
            yield from self._pages(query | {"before": page.json()[-1]["id"]})

    def _upload(self, path: Path) -> str:
        if path.stat().st_size > MAX_UPLOAD_BYTES:
            raise InputError(
                f"{path.name} is over the upload limit of {MAX_UPLOAD_BYTES >> 30} GiB. Split it, "
                "or put it in a data folder of the service and submit with --no-upload."
            )
        options = {"params": {"name": path.name}, "headers": {"Content-Type": _BYTES}}
        with path.open("rb") as file:
            return self._request("POST", "/v1/uploads", content=file, **options).json()["path"]

    def _patiently(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Repeats the request, if the service has answered not long ago and may be restarting."""
        while True:
            try:
                return self._request(method, path, **options)
            except UnreachableError:
                if time.monotonic() - self._answered_at > _SECONDS_OF_PATIENCE:
                    raise
                time.sleep(_SECONDS_BETWEEN_POLLS)

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        response = self._connection.request(method, path, path.endswith("/logs"), **options)
        self._answered_at = time.monotonic()
        return response


def _path_of(job_id: str) -> str:
    return f"/v1/jobs/{path_segment(job_id)}"
