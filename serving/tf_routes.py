"""TF Serving's REST routes, under /v1/."""

import re
from typing import Any
from urllib.parse import unquote

from google.protobuf.json_format import MessageToDict
from starlette.requests import Request
from starlette.responses import Response

from recurra.errors import InputError
from recurra.serving import adapter, json_requests
from recurra.serving.bodies import JSON, parse_request
from recurra.serving.engine import Engine
from recurra.serving.json_requests import Body, bare_if_single
from recurra.serving.model import Model
from recurra.serving.tensors import dumps, files_wrapped

_MODEL = (
    r"(?i:/v1/models/(?P<name>[^/:]+)"
    r"(?:/versions/(?P<version>[0-9]+)|/labels/(?P<label>[^/:]+))?)"
)
_ROUTES = {
    "GET": re.compile(_MODEL + "(?P<metadata>(?i:/metadata))?"),
    "POST": re.compile(_MODEL + ":(?P<verb>predict|classify|regress)"),
}
_VERBS = {
    "predict": json_requests.predict,
    "classify": json_requests.classify,
    "regress": json_requests.regress,
}


async def answer(engine: Engine, request: Request) -> Response:
    scope = request.scope
    # As sent, since a name may hold an escaped slash, and TF Serving reads a query as path.
    path = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]])).decode("latin-1")
    if request.method == "OPTIONS":
        is_preflight = re.search("https?://", request.headers.get("origin", ""))
        return Response(status_code=200 if is_preflight else 400)
    route = request.method in _ROUTES and _ROUTES[request.method].fullmatch(path)
    if not route:
        is_nameless = (request.method, path.lower()) == ("GET", "/v1/models")
        fault = f"Malformed request: {request.method} {path}"
        raise InputError("Missing model name in request." if is_nameless else fault)
    digits = route["version"] and (route["version"].lstrip("0") or "0")
    if digits and (len(digits) > 19 or int(digits) >= 2**63):
        return Response(status_code=400)
    name, number = unquote(route["name"]), int(digits) if digits else None
    label = route["label"] and unquote(route["label"])

    if request.method == "POST":
        async with engine.budget.body_of(request) as body:
            content = await _infer(engine, route["verb"], (name, number, label), body)
    elif route["metadata"] == "/metadata":
        content = dumps(_metadata(await engine.loader.find(name, number, label)))
    else:
        content = dumps({"model_version_status": await engine.loader.statuses(name, number)})
    return Response(content, media_type=JSON)


async def _infer(
    engine: Engine, verb: str, wanted: tuple[str, int | None, str | None], sent: bytes
) -> bytes:
    size = len(sent)
    with engine.metrics.observing(verb.title(), "REST") as observation:
        body = await engine.convert(size, parse_request, sent)
        signature_name = json_requests.signature_name(body)
        model = await engine.loader.find(*wanted)
        observation.model_name = model.version.name
        signature = model.servable.signature(signature_name)
        if verb == "predict" and model.takes_rows(signature_name):
            reply = await _predict_rows(engine, model, signature_name, body, size)
            return await engine.convert(size, dumps, reply)
        return await engine.others.alone(lambda: dumps(_VERBS[verb](signature, body)))


async def _predict_rows(
    engine: Engine, model: Model, signature_name: str, body: Body, size: int
) -> Body:
    if json_requests.is_in_rows(body):
        rows = await engine.answer(model, signature_name, body["instances"], size)
        return {"predictions": [bare_if_single(files_wrapped(row)) for row in rows]}
    signature = model.servable.signature(signature_name)
    instances = adapter.instances_of(body["inputs"], signature.inputs)
    rows = await engine.answer(model, signature_name, instances, size)
    rows = list(map(files_wrapped, rows))
    columns = {name: [row[name] for row in rows] for name in signature.outputs}
    # The steps of numbers come back as they were sent.
    if rows and not ("length" in signature.inputs and "length" in columns):
        columns = {name: adapter.as_column(column) for name, column in columns.items()}
    return {"outputs": bare_if_single(columns)}


def _metadata(model: Model) -> dict[str, Any]:
    # The second argument, which prints defaults, has another name in each major version.
    definitions = {
        name: MessageToDict(signature.definition, True, preserving_proto_field_name=True)
        for name, signature in model.servable.signatures.items()
    }
    name, number, _ = model.version
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(number)},
        "metadata": {"signature_def": {"signature_def": definitions}},
    }
