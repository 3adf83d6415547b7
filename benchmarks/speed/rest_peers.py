"""What runs inside the peers' servers: MLflow's pyfunc and the FastAPI app. No Recurra is in it."""

import os
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  Registers the tokeniser's ops.
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel


def _blank(tensor: Any) -> np.ndarray:
    shape = [max(1, dimension.size) for dimension in tensor.tensor_shape.dim]
    return np.full(shape, "a" if tensor.dtype == tf.string.as_datatype_enum else 1)


class Classifier:
    """The SavedModel at PEER_MODEL, in a session, which is quicker than a loaded function."""

    def __init__(self) -> None:
        config = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=int(os.environ["PEER_INTRA_OP"]),
            inter_op_parallelism_threads=int(os.environ["PEER_INTER_OP"]),
        )
        session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with session.graph.as_default():
            graph = tf.compat.v1.saved_model.load(session, ["serve"], os.environ["PEER_MODEL"])
        signature = graph.signature_def["serving_default"]
        self._inputs = list(signature.inputs)
        self._run = session.make_callable(
            [signature.outputs[name].name for name in ("label", "probabilities")],
            [signature.inputs[name].name for name in self._inputs],
        )
        # The first run optimises the graph, which no worker should do during a trial.
        self._run(*(_blank(signature.inputs[name]) for name in self._inputs))

    def predict(self, given: Any) -> list[dict[str, Any]]:
        """Of texts, or of each input by name, which is how MLflow hands over `instances`."""
        feeds = [given[name] for name in self._inputs] if isinstance(given, dict) else [given]
        labels, probabilities = self._run(*feeds)
        return [
            {"label": label.decode(), "probabilities": row}
            for label, row in zip(labels, probabilities.tolist(), strict=True)
        ]


def _load_pyfunc(_path: str) -> Classifier:
    """MLflow calls it by this name."""
    return Classifier()


class Readings(BaseModel):
    values: list[list[float]]
    length: int


class Texts(BaseModel):
    instances: list[str]


class Numbers(BaseModel):
    instances: list[Readings]


def create_app() -> FastAPI:
    """It returns finished responses, which skips FastAPI's slow `jsonable_encoder`."""
    telemetry = dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False)
    app, classifier = FastAPI(telemetry=telemetry), Classifier()

    @app.post("/text")
    def text(body: Texts) -> JSONResponse:
        return JSONResponse({"predictions": classifier.predict(body.instances)})

    @app.post("/numbers")
    def numbers(body: Numbers) -> JSONResponse:
        values = np.array([each.values for each in body.instances], np.float32)
        given = {"values": values, "length": [each.length for each in body.instances]}
        return JSONResponse({"predictions": classifier.predict(given)})

    return app
