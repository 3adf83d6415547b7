"""A served model, from Python. It works with Recurra's server and with stock TF Serving."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import httpx
import numpy as np

from recurra.errors import InputError, RecurraError
from recurra.limits import MAX_ROWS
from recurra.pipeline.connection import Connection, UnreachableError, path_segment
from recurra.serving import adapter
from recurra.serving.names import DEFAULT_SIGNATURE, STAGE_SIGNATURES, STEP_SIGNATURE, why_no_stream
from recurra.serving.tensors import Arrays, Spec, as_bytes, dumps, is_file

# Wide, so that only the server rounds.
_DTYPES = {"DT_STRING": object, "DT_FLOAT": np.float64, "DT_DOUBLE": np.float64, "DT_BOOL": bool}
_TRIES = 3


class _Metadata(NamedTuple):
    version: int
    signatures: dict[str, Any]

    @property
    def is_ours(self) -> bool:
        return STAGE_SIGNATURES[0].format(DEFAULT_SIGNATURE) in self.signatures


class ModelClient:
    """`version` is a number or a label. `url` defaults to RECURRA_MODELS_URL, or this machine."""

    def __init__(
        self,
        name: str,
        version: int | str | None = None,
        url: str | None = None,
        token: str | None = None,
    ) -> None:
        self.name, self.version = name, version
        self.url = url or os.environ.get("RECURRA_MODELS_URL") or "http://127.0.0.1:8501"
        remedy = "Start it with `recurra serve`, or check the url and RECURRA_MODELS_URL."
        self._connection = Connection(self.url, token, "the model server", remedy)
        self._metadata: _Metadata | None = None

    def predict(self, instances: Sequence[Any], signature: str = DEFAULT_SIGNATURE) -> list[Any]:
        """The outputs for each of `instances`. Ragged rows are padded, and their answers cut."""
        instances = adapter.listed(instances)
        known = self._metadata = self._metadata or self._read_metadata()
        try:
            return self._predict(self.version, known, instances, signature)
        except InputError:
            self._metadata = self._read_metadata()  # Another version may have gone live.
            if self._metadata == known:
                raise
            return self._predict(self.version, self._metadata, instances, signature)

    def stream(self, state: str = "server", idle_seconds: float = 600) -> "Stream":
        """A stream on the version that answers now. Stock TF Serving needs `state="client"`."""
        if state == "server":
            opening = {"model": self.name, "version": self.version, "idle_seconds": idle_seconds}
            return _ServerStream(self._connection, opening)
        if state != "client":
            raise InputError(f"state is 'server' or 'client', not {state!r}.")
        metadata = self._read_metadata()
        if not metadata.is_ours or STEP_SIGNATURE not in metadata.signatures:
            raise InputError(why_no_stream(self.name, None))

        def step(instance: Any) -> dict[str, Any]:
            return self._predict(metadata.version, metadata, [instance], STEP_SIGNATURE)[0]

        return _ClientStream(metadata.version, _specs(metadata, STEP_SIGNATURE, "inputs"), step)

    def _predict(
        self, version: int | str | None, metadata: _Metadata, instances: list[Any], signature: str
    ) -> list[Any]:
        def post(**body: Any) -> dict[str, Any]:
            content = dumps(body | {"signature_name": signature}, is_request=True)
            path = f"{self._path(version)}:predict"
            reply = self._connection.request("POST", path, content=content)
            return json.loads(reply.content.decode(errors="surrogateescape"))

        if not metadata.is_ours or signature not in metadata.signatures:
            return post(instances=instances)["predictions"] if instances else []
        inputs, outputs = (_specs(metadata, signature, side) for side in ("inputs", "outputs"))

        def run(batch: Arrays) -> Arrays:
            given = post(inputs=batch)["outputs"]
            given = given if isinstance(given, dict) else dict.fromkeys(list(outputs)[:1], given)
            if given.keys() != outputs.keys():
                raise InputError(f"{self.name} now has other outputs than {list(outputs)}.")
            given |= {name: list(map(as_bytes, given[name])) for name in filter(is_file, given)}
            return {name: np.array(given[name], spec.dtype) for name, spec in outputs.items()}

        rows = adapter.checked_rows(instances, inputs)
        groups = (rows[start : start + MAX_ROWS] for start in range(0, len(rows), MAX_ROWS))
        return [a for each in groups for a in adapter.plain(adapter.answer_rows(each, inputs, run))]

    def _read_metadata(self) -> _Metadata:
        reply = self._connection.request("GET", f"{self._path(self.version)}/metadata").json()
        signatures = reply["metadata"]["signature_def"]["signature_def"]
        return _Metadata(int(reply["model_spec"]["version"]), signatures)

    def _path(self, version: int | str | None) -> str:
        path = f"/v1/models/{path_segment(self.name)}"
        if version is None:
            return path
        kind = "versions" if str(version).isdecimal() else "labels"
        return f"{path}/{kind}/{path_segment(version)}"


def _specs(metadata: _Metadata, signature: str, side: str) -> dict[str, Spec]:
    specs = {}
    for name, tensor in sorted(metadata.signatures[signature][side].items()):
        sizes = (int(dimension["size"]) for dimension in tensor["tensor_shape"]["dim"])
        dtype = np.dtype(_DTYPES.get(tensor["dtype"], np.int64))
        specs[name] = Spec(dtype, tuple(None if size < 0 else size for size in sizes))
    return specs


class Stream(ABC):
    """One sequence, sent in chunks. It stays on `version`, whatever is promoted meanwhile."""

    version: int

    @abstractmethod
    def send(self, steps: Any) -> dict[str, Any]:
        """The answer after these steps, which are written as an instance is."""

    @abstractmethod
    def reset(self) -> None:
        """Starts another sequence."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _ServerStream(Stream):
    def __init__(self, connection: Connection, opening: dict[str, Any]) -> None:
        self._connection = connection
        opened = connection.request("POST", "/streams", json=opening).json()
        self.version, self._path, self._next = opened["version"], f"/streams/{opened['id']}", 0

    def send(self, steps: Any) -> dict[str, Any]:
        path = f"{self._path}/chunks/{self._next}"
        reply = self._insist(
            "PUT", path, content=dumps({"instance": steps}, is_request=True)
        ).json()
        self._next = reply["next_chunk"]
        return reply["prediction"]

    def reset(self) -> None:
        self._next = self._insist("POST", f"{self._path}/reset").json()["next_chunk"]

    def close(self) -> None:
        with suppress(RecurraError):  # It expires anyway.
            self._connection.request("DELETE", self._path)

    def _insist(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Tries again after a lost answer or a full queue, which the chunk's number makes safe."""
        for attempt in range(1, _TRIES):
            with suppress(UnreachableError):
                return self._connection.request(method, path, **options)
            time.sleep(0.2 * attempt)
        return self._connection.request(method, path, **options)


class _ClientStream(Stream):
    def __init__(
        self, version: int, specs: dict[str, Spec], step: Callable[[Any], dict[str, Any]]
    ) -> None:
        self.version, self._specs, self._step = version, specs, step
        self._state, self._is_open = None, True

    def send(self, steps: Any) -> dict[str, Any]:
        if not self._is_open:
            raise InputError("The stream is closed. Open another.")
        (row,) = adapter.checked_rows([steps], self._specs)
        answer = self._step(row | {"state": self._state})
        self._state = answer.pop("state")
        return answer

    def reset(self) -> None:
        self._state = None

    def close(self) -> None:
        self._is_open = False
