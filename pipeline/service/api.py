"""The job API."""

import asyncio
import errno
import hashlib
import json
from collections.abc import AsyncIterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy.exc import SQLAlchemyError

from recurra.errors import InputError, excerpt
from recurra.limits import (
    IDEMPOTENCY_KEY,
    MAX_JOB_BYTES,
    MAX_UPLOAD_BYTES,
    MAX_YAML_BODY_BYTES,
    MODEL_NAME,
)
from recurra.pipeline.access import with_allowed_files
from recurra.pipeline.home import Home
from recurra.pipeline.job import ADJUSTABLE_ON_RESUME
from recurra.pipeline.job_file import parse_job, parse_keys, with_changes
from recurra.pipeline.service import openapi
from recurra.pipeline.service.documents import Health, Refusal, SubmittedJob, Upload, describe
from recurra.pipeline.service.monitoring import Monitor
from recurra.pipeline.service.queue import RESUMABLE, UNDER_WAY, Entry, Queue, State
from recurra.pipeline.service.uploads import store_upload
from recurra.pipeline.workspace import Workspace
from recurra.serving.bodies import (
    ERROR_HANDLERS,
    json_response,
    parse_object,
    read_body,
    stream_body,
)

_JSON, _YAML, _BYTES = "application/json", "application/yaml", "application/octet-stream"
_BODY_LIMITS = {_JSON: MAX_JOB_BYTES, _YAML: MAX_YAML_BODY_BYTES}
_MAX_PAGE = 1000
_LOG_CHUNK_BYTES = 1 << 16
_SECONDS_BETWEEN_LOOKS = 0.25


def create_app(queue: Queue, home: Home, data_folders: Sequence[Path], mlflow_url: str) -> FastAPI:
    faults: Any = dict.fromkeys([RequestValidationError, SQLAlchemyError, OSError], _explain_fault)
    app = FastAPI(
        title="Recurra jobs",
        version=version("recurra"),
        exception_handlers=ERROR_HANDLERS | faults,
        responses={"4XX": {"model": Refusal}, "5XX": {"model": Refusal}},
        docs_url=None,  # These two pages load from a CDN.
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    monitor = Monitor(queue, home)
    app.add_middleware(monitor.timing)

    def shown(entry: Entry, request: Request) -> dict[str, Any]:
        # A server on every interface is reached by the name that this request used.
        host = request.headers.get("host", "").rpartition(":")[0] or request.headers.get("host")
        url = mlflow_url.replace("//0.0.0.0:", f"//{host}:").replace("//[::]:", f"//{host}:")
        return describe(entry, url)

    def accept(body: bytes, media_type: str, key: str | None) -> tuple[Entry, int]:
        keys = parse_object(body) if media_type == _JSON else parse_keys(body, "The body")
        job = parse_job(keys)
        sha256 = hashlib.sha256(json.dumps(job.given_keys(), sort_keys=True).encode()).hexdigest()
        while not (key and (entry := queue.repeated(sha256, key))):
            checked = with_allowed_files(job, home.uploads, data_folders)
            if entry := queue.submit(checked.given_keys(), sha256, key):
                return entry, 201
        return entry, 200

    def go_on(job_id: str, changes: dict[str, Any]) -> Entry:
        if others := [key for key in changes if key not in ADJUSTABLE_ON_RESUME]:
            raise InputError(
                f"A resumed job cannot change {excerpt(others[0])}, only "
                f"{', '.join(ADJUSTABLE_ON_RESUME)}. Submit a new job."
            )
        entry = queue.find(job_id)
        job = with_changes(parse_job(entry.job), changes)
        if searched := [key for key in changes if job.search and key in job.search.space]:
            raise InputError(f"The job's search chooses {searched[0]}. Submit a new job.")
        try:
            if entry.state in RESUMABLE:
                with_allowed_files(job, home.uploads, data_folders)
        except InputError as error:
            raise InputError(
                f"The job's data was pruned or has changed, so submit it again. {error}"
            ) from None
        return queue.resume(entry, job.given_keys())

    @app.post("/v1/uploads", status_code=201, response_model=Upload, openapi_extra=openapi.FILE)
    async def upload(request: Request, name: str) -> Response:
        """Stores the body as the file `name`. A ZIP archive is unpacked into a folder."""
        _media_type(request, _BYTES)
        path = await store_upload(home.uploads, name, stream_body(request, MAX_UPLOAD_BYTES))
        return json_response({"path": str(path)}, 201)

    @app.post(
        "/v1/jobs",
        status_code=201,
        response_model=SubmittedJob,
        responses={200: {"model": SubmittedJob, "description": "The job that the key has made"}},
        openapi_extra=openapi.JOB,
    )
    async def submit(
        request: Request,
        idempotency_key: Annotated[str | None, Header(pattern=f"^{IDEMPOTENCY_KEY}$")] = None,
    ) -> Response:
        """Queues the job in the body. Its paths name uploads, or lie in the data folders."""
        media_type = _media_type(request, *_BODY_LIMITS)
        body = await read_body(request, _BODY_LIMITS[media_type])
        entry, status = await run_in_threadpool(accept, body, media_type, idempotency_key)
        return json_response(shown(entry, request), status)

    @app.get("/v1/jobs", response_model=list[SubmittedJob])
    def list_jobs(
        request: Request,
        state: Annotated[list[State], Query(default_factory=list)],
        name: Annotated[str | None, Query(pattern=f"^{MODEL_NAME}$")] = None,
        limit: Annotated[int, Query(ge=1, le=_MAX_PAGE)] = 50,
        before: Annotated[str | None, Query(description="The last id of the page before.")] = None,
    ) -> Response:
        """Newest first. If there are more, the `Link` header has the next page."""
        entries = queue.newest(limit + 1, before, state, name)
        headers = {}
        if len(entries) > limit:
            query = request.url.include_query_params(before=entries[limit - 1].id).query
            headers["Link"] = f'</v1/jobs?{query}>; rel="next"'
        return json_response([shown(entry, request) for entry in entries[:limit]], 200, headers)

    @app.get("/v1/jobs/{job_id}", response_model=SubmittedJob)
    def show_job(request: Request, job_id: str) -> Response:
        return json_response(shown(queue.find(job_id), request))

    @app.get("/v1/jobs/{job_id}/logs", response_class=Response, responses=openapi.TEXT)
    def logs(
        job_id: str, follow: bool = False, offset: Annotated[int, Query(ge=0, le=2**53)] = 0
    ) -> Response:
        """The log from byte `offset`. With `follow`, the answer goes on until the job ends."""
        chunks = _log(queue, Workspace(home, queue.find(job_id).id), offset, follow)
        headers = {"X-Content-Type-Options": "nosniff"}
        return StreamingResponse(chunks, media_type="text/plain", headers=headers)

    @app.post("/v1/jobs/{job_id}/cancel", response_model=SubmittedJob)
    def cancel(request: Request, job_id: str) -> Response:
        """Stops a queued or running job. Its checkpoint is kept."""
        _media_type(request, _JSON, "")
        return json_response(shown(queue.cancel(job_id), request))

    @app.post(
        "/v1/jobs/{job_id}/resume", response_model=SubmittedJob, openapi_extra=openapi.CHANGES
    )
    async def resume(request: Request, job_id: str) -> Response:
        """Queues a failed or cancelled job again, to go on from its last checkpoint."""
        body = await read_body(request, MAX_JOB_BYTES)
        _media_type(request, _JSON, _JSON if body else "")
        entry = await run_in_threadpool(go_on, job_id, parse_object(body or b"{}"))
        return json_response(shown(entry, request))

    @app.get("/health", response_model=Health, responses={503: {"model": Health}})
    def health() -> Response:
        """503 unless the database answers, a worker runs and the disk has 100 MB free."""
        parts = monitor.health()
        return json_response(parts, 200 if parts["healthy"] else 503)

    @app.get("/metrics", response_class=Response, responses=openapi.TEXT)
    def metrics() -> Response:
        """In Prometheus's format."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    openapi.add_job_schemas(app.openapi())
    return app


async def _log(
    queue: Queue, workspace: Workspace, offset: int, follow: bool
) -> AsyncIterator[bytes]:
    while True:
        # The state first, so that no line written before the job's end is missed.
        goes_on = follow and (await run_in_threadpool(queue.find, workspace.id)).state in UNDER_WAY
        if workspace.log.exists() and workspace.log.stat().st_size > offset:
            with workspace.log.open("rb") as log:
                log.seek(offset)
                while chunk := log.read(_LOG_CHUNK_BYTES):
                    offset += len(chunk)
                    yield chunk
        if not goes_on:
            return
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)


def _media_type(request: Request, *allowed: str) -> str:
    """A form on a web page can send none of the types that are asked for."""
    given = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if given not in allowed:
        raise HTTPException(415, f"Send the header 'Content-Type: {allowed[0]}'.")
    return given


def _explain_fault(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        return json_response({"error": f"{problem['loc'][1]}: {problem['msg']}."}, 400)
    if getattr(error, "errno", None) == errno.ENOSPC or "disk is full" in str(error):
        return json_response({"error": "The service's disk is full. Try `recurra prune`."}, 507)
    if isinstance(error, OSError):
        is_the_users = error.errno in (errno.ENAMETOOLONG, errno.EACCES, errno.ELOOP)
        return json_response({"error": str(error)[:500]}, 400 if is_the_users else 500)
    return json_response({"error": "The queue's database does not answer. Try again."}, 503)
