"""TF Serving's REST routes for `:predict` and status, with its error texts."""

import re
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from recurra.errors import InputError, NotFoundError
from recurra.limits import MAX_REQUEST_BYTES
from recurra.serving import adapter
from recurra.serving.bodies import ERROR_HANDLERS, json_response, parse_object, read_body
from recurra.serving.loader import Loader
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.repository import Repository
from recurra.serving.servable import Servable

_ROUTE = re.compile(
    r"/v1/(?i:models)/(?P<name>[^/:]+)"
    r"(?:/(?i:versions)/(?P<version>[0-9]{1,18})|/(?i:labels)/(?P<label>[^/:]+))?"
    r"(?P<verb>:predict)?"
)
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


def create_app(repository: Repository) -> Starlette:
    loader = Loader(repository)

    async def answer(request: Request) -> Response:
        path = request.scope["path"]
        route = _ROUTE.fullmatch(path)
        if path == "/v1/models" and request.method == "GET":
            raise InputError("Missing model name in request.")
        if not route or request.method != ("POST" if route["verb"] else "GET"):
            raise InputError(f"Malformed request: {request.method} {path}")
        model = (loader, route["name"], route["version"] and int(route["version"]))
        if not route["verb"]:
            return await run_in_threadpool(_status, *model)
        body = await read_body(request, MAX_REQUEST_BYTES)
        return await run_in_threadpool(_predict, *model, route["label"], body)

    routes = [Route("/v1/{rest:path}", answer, methods=_METHODS)]
    return Starlette(routes=routes, exception_handlers=ERROR_HANDLERS)


def _predict(loader: Loader, name: str, version: Any, label: str | None, body: bytes) -> Response:
    request = parse_object(body)
    signature_name = request.get("signature_name", "")
    if not isinstance(signature_name, str):
        raise InputError("'signature_name' key must be a string value.")
    signature_name = signature_name or DEFAULT_SIGNATURE
    if label and (version := loader.repository.labels(name).get(label)) is None:
        raise InputError(f"Unrecognized servable version label: {label}")
    servable = loader.find(name, version)
    signature = servable.signature(signature_name)
    if ("instances" in request) == ("inputs" in request):
        raise InputError("The request must have exactly one of the keys 'instances' and 'inputs'.")

    if "inputs" in request:
        rows = servable.predict(_rows(request["inputs"], signature.inputs), signature_name)
        columns = {output: [row[output] for row in rows] for output in signature.outputs}
        return json_response({"outputs": _bare_if_single(columns)})
    if not isinstance(request["instances"], list) or not request["instances"]:
        raise InputError("'instances' must be a list with at least one instance.")
    rows = servable.predict(request["instances"], signature_name)
    return json_response({"predictions": [_bare_if_single(row) for row in rows]})


def _rows(inputs: Any, specs: dict[str, adapter.Spec]) -> list[dict[str, Any]]:
    try:
        columns = {k: v for k, v in adapter.name_inputs(inputs, specs).items() if k in specs}
    except ValueError as error:
        raise InputError(str(error)) from None
    sizes = {len(column) if isinstance(column, list) else None for column in columns.values()}
    if len(sizes) > 1 or None in sizes:
        raise InputError(f"Each of the inputs {list(columns)} must be a list, all equally long.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _bare_if_single(outputs: dict[str, Any]) -> Any:
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs


def _status(loader: Loader, name: str, version: Any) -> Response:
    versions = loader.repository.versions(name)
    if not versions:
        raise NotFoundError(f"Could not find any versions of model {name}")
    if version is not None and version not in versions:
        raise NotFoundError(f"Could not find version {version} of model {name}")
    # As in TF Serving by default, the list ends at the version that answers.
    statuses = []
    for number, path in loader.candidates(name, version).items():
        statuses.append(_version_status(loader, number, path))
        if statuses[-1]["state"] == "AVAILABLE":
            break
    return json_response({"model_version_status": statuses})


def _version_status(loader: Loader, number: int, path: Path) -> dict[str, Any]:
    loaded = loader.load(path)
    works = isinstance(loaded, Servable)
    return {
        "version": str(number),
        "state": "AVAILABLE" if works else "END",
        "status": {
            "error_code": "OK" if works else "UNKNOWN",
            "error_message": "" if works else loaded,
        },
    }
