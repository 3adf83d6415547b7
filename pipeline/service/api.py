"""The job API."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from recurra.limits import MAX_JOB_BYTES, MAX_UPLOAD_BYTES
from recurra.pipeline.job_file import parse_job, with_columns
from recurra.pipeline.service.files import store_upload, with_allowed_files
from recurra.pipeline.service.queue import Queue
from recurra.serving.bodies import ERROR_HANDLERS, parse_object, read_body, stream_body


def create_app(queue: Queue, uploads: Path, data_folders: Sequence[Path]) -> FastAPI:
    app = FastAPI(
        title="Recurra jobs",
        exception_handlers=ERROR_HANDLERS,
        docs_url=None,  # These two pages load from a CDN.
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )

    def accept(body: bytes) -> dict[str, Any]:
        job = with_allowed_files(parse_job(parse_object(body)), uploads, data_folders)
        return queue.submit(with_columns(job))

    @app.post("/v1/uploads", status_code=201)
    async def upload(request: Request, name: str = "") -> dict[str, str]:
        """Stores the body as a file, and returns the `path` by which a job names it."""
        _require_type(request, "application/octet-stream")
        path = await store_upload(uploads, name, stream_body(request, MAX_UPLOAD_BYTES))
        return {"path": str(path)}

    @app.post("/v1/jobs", status_code=201)
    async def submit(request: Request) -> dict[str, Any]:
        """Queues the job in the body, which has the keys of a job file."""
        _require_type(request, "application/json")
        return await run_in_threadpool(accept, await read_body(request, MAX_JOB_BYTES))

    @app.get("/v1/jobs")
    def list_jobs() -> list[dict[str, Any]]:
        """Every job, newest first."""
        return queue.newest_first()

    @app.get("/v1/jobs/{job_id}")
    def show_job(job_id: str) -> dict[str, Any]:
        return queue.find(job_id)

    return app


def _require_type(request: Request, media_type: str) -> None:
    """A form on a web page can send neither of the types that are asked for."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != media_type:
        raise HTTPException(415, f"Send the header 'Content-Type: {media_type}'.")
