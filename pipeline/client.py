"""The job API, from Python."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from recurra.errors import InputError, RecurraError
from recurra.limits import MAX_UPLOAD_BYTES
from recurra.pipeline.job_file import JobSource, load_job
from recurra.pipeline.processes import Report
from recurra.serving.guard import current_token, is_loopback

_SECONDS_BETWEEN_POLLS = 0.5


class Client:
    """`url` and `token` default to RECURRA_URL, or else this machine, and to RECURRA_TOKEN."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = url or os.environ.get("RECURRA_URL") or "http://127.0.0.1:8000"
        token = token or current_token()
        try:
            self._http = httpx.Client(
                base_url=self.url,
                headers={b"Authorization": f"Bearer {token}".encode()} if token else None,
                timeout=httpx.Timeout(120, connect=5),
                # A proxy from the environment cannot reach this machine, and need not see the data.
                trust_env=not is_loopback(httpx.URL(self.url).host),
            )
        except httpx.InvalidURL as error:
            raise InputError(f"{self.url!r} is not a URL ({error}). Check --url.") from None

    def submit(self, job: JobSource, overrides: Sequence[str] = ()) -> dict[str, Any]:
        """Checks a job file, or a dictionary of its keys, uploads its data and queues it."""
        checked = load_job(job, overrides)
        keys = checked.model_dump(mode="json")
        for split, files in checked.data.files().items():
            keys["data"][split] = [self._upload(file) for file in files]
        return self._request("POST", "/v1/jobs", json=keys)

    def job(self, job_id: str) -> dict[str, Any]:
        return self._request("GET", f"/v1/jobs/{quote(job_id, safe='')}")

    def jobs(self) -> list[dict[str, Any]]:
        """Every job, newest first."""
        return self._request("GET", "/v1/jobs")

    def wait(self, job_id: str, on_progress: Report | None = None) -> dict[str, Any]:
        """The job once it has ended, whatever its `state`."""
        while (job := self.job(job_id))["state"] in ("queued", "running"):
            if on_progress:
                on_progress({"stage": job["state"].capitalize()} | job["progress"])
            time.sleep(_SECONDS_BETWEEN_POLLS)
        return job

    def _upload(self, path: Path) -> str:
        if path.stat().st_size > MAX_UPLOAD_BYTES:
            raise InputError(
                f"{path.name} is over the upload limit of {MAX_UPLOAD_BYTES >> 30} GiB. Split it."
            )
        with path.open("rb") as file:
            headers = {"Content-Type": "application/octet-stream"}
            name = {"name": path.name}
            return self._request("POST", "/v1/uploads", params=name, content=file, headers=headers)[
                "path"
            ]

    def _request(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self._http.request(method, path, **options)
            body = response.json()
            if response.is_success:
                return body
            kind = InputError if response.status_code in (400, 404, 413) else RecurraError
            raise kind(body["error"])
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
        except (ValueError, LookupError, TypeError):
            cause = f"something else answered, with status {response.status_code}"
        raise RecurraError(
            f"Cannot reach the job API at {self.url} ({cause}). Start it with `recurra up`, or "
            "check --url and RECURRA_URL."
        )
