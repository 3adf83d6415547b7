"""The list of models, each with a request to try. It loads none of them."""

from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from recurra.errors import RecurraError
from recurra.serving.listing import Listing, Version
from recurra.serving.names import DEFAULT_SIGNATURE, STEP_SIGNATURE
from recurra.serving.repository import Repository, find_manifest
from recurra.serving.servable import specs_of
from recurra.serving.tensors import as_lists, for_json
from recurra.serving.warm_up import blank


def describe_models(repository: Repository) -> list[dict[str, Any]]:
    return [_model(repository, name) for name in repository.names()]


def _model(repository: Repository, name: str) -> dict[str, Any]:
    listing = Listing(repository, name)
    entry: dict[str, Any] = {"name": name, "versions": list(listing.versions)}
    try:
        entry["labels"] = listing.labels
        number, path = repository.find(name)
        return entry | _live_version(listing.versions[number], path)
    except (RecurraError, OSError, LookupError, DecodeError) as error:
        return entry | {"error": str(error)}


@lru_cache(4096)
def _live_version(version: Version, path: Path) -> dict[str, Any]:
    saved_model = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
    definitions = {
        name: definition
        for graph in saved_model.meta_graphs
        if "serve" in graph.meta_info_def.tags
        for name, definition in sorted(graph.signature_def.items())
        if not name.startswith("__")
    }
    manifest = find_manifest(path)
    entry = {
        "task": manifest.get("task"),
        "signatures": list(definitions),
        "streams": bool(manifest) and STEP_SIGNATURE in definitions,
    }
    if not definitions:
        return entry
    name = DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in definitions else next(iter(definitions))
    specs = specs_of(definitions[name].inputs)
    columns = {key: as_lists(for_json(key, array)) for key, array in blank(specs).items()}
    body: dict[str, Any] = {"inputs": columns}
    if specs and all(spec.shape[:1] == (None,) for spec in specs.values()):
        row = {key: column[0] for key, column in columns.items()}
        body = {"instances": [row if len(row) > 1 else next(iter(row.values()))]}
    if name != DEFAULT_SIGNATURE:
        body["signature_name"] = name
    route = f"/v1/models/{quote(version.name, safe='')}:predict"
    return entry | {"example": {"path": route, "body": body}}
