"""TF Serving's gRPC services, behind the same token as REST."""

import functools
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
import numpy as np
from google.protobuf.json_format import ParseDict
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)

from recurra.errors import InputError, RecurraError
from recurra.limits import MAX_REQUEST_BYTES
from recurra.serving import adapter, messages
from recurra.serving.engine import Engine
from recurra.serving.faults import StatusError, code_of
from recurra.serving.guard import TOKEN_NEEDED, has_token
from recurra.serving.metrics import Observation
from recurra.serving.model import Model
from recurra.serving.tensors import Arrays

_MAX_ERROR_BYTES = 1024

Method = Callable[[Any, Any, Any], Awaitable[Any]]


def create_server(engine: Engine, address: str, token: str | None) -> tuple[grpc.aio.Server, int]:
    """Not yet started, with the port that it has bound."""
    server = grpc.aio.server(
        interceptors=[_TokenCheck(token)] if token else [],
        options=[
            ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
            ("grpc.so_reuseport", 0),  # Or a second server would silently take half the requests.
        ],
    )
    services = _Services(engine)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, server)
    try:
        return server, server.add_insecure_port(address)
    except RuntimeError:
        raise RecurraError(f"Cannot listen on {address}. Choose another --grpc-port.") from None


class _TokenCheck(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._token = token

    async def intercept_service(self, continuation: Any, details: Any) -> Any:
        if has_token(dict(details.invocation_metadata).get("authorization", ""), self._token):
            return await continuation(details)
        return grpc.stream_unary_rpc_method_handler(self._refuse)  # Which reads no message.

    async def _refuse(self, _: Any, context: Any) -> None:
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, TOKEN_NEEDED)


def _method(answer: Method) -> Method:
    """Counts the call, and turns an error into its status. `answer` gets the observation."""

    @functools.wraps(answer)
    async def method(self: "_Services", request: Any, context: Any) -> Any:
        try:
            with self.engine.metrics.observing(answer.__name__, "GRPC") as observation:
                return await answer(self, request, observation)
        except Exception as error:
            if not isinstance(error, RecurraError):
                logging.exception("Cannot answer %s", answer.__name__)
            code, message = code_of(error), str(error).encode(errors="replace")[:_MAX_ERROR_BYTES]
        return await context.abort(grpc.StatusCode[code], message.decode(errors="ignore"))

    return method


class _Services:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @_method
    async def Predict(self, request: Any, observation: Observation) -> Any:
        model = await self._find(request.model_spec, observation)
        name = messages.signature_name(request.model_spec)
        size = messages.size_when_read(request)
        with self.engine.budget.holding(size):
            return await self._predict(model, name, request, size)

    @_method
    async def Classify(self, request: Any, observation: Observation) -> Any:
        fields = await self._on_examples(messages.classify, request, observation)
        return classification_pb2.ClassificationResponse(**fields)

    @_method
    async def Regress(self, request: Any, observation: Observation) -> Any:
        fields = await self._on_examples(messages.regress, request, observation)
        return regression_pb2.RegressionResponse(**fields)

    @_method
    async def MultiInference(self, request: Any, observation: Observation) -> Any:
        if not request.tasks:
            raise InputError("Tasks is empty.")
        model = await self._find(request.tasks[0].model_spec, observation)
        response = await self.engine.others.alone(messages.infer_all, model.servable, request)
        for result in response.results:
            result.model_spec.name = model.version.name
            result.model_spec.version.value = model.version.number
        return response

    @_method
    async def GetModelMetadata(self, request: Any, observation: Observation) -> Any:
        if set(request.metadata_field) != {"signature_def"}:
            raise InputError(
                'GetModelMetadataRequest must have the metadata_field "signature_def".'
            )
        model = await self._find(request.model_spec, observation)
        definitions = {name: each.definition for name, each in model.servable.signatures.items()}
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=_spec(model, ""))
        response.metadata["signature_def"].Pack(
            get_model_metadata_pb2.SignatureDefMap(signature_def=definitions)
        )
        return response

    @_method
    async def GetModelStatus(self, request: Any, observation: Observation) -> Any:
        statuses = await self.engine.loader.statuses(*_wanted(request.model_spec)[:2])
        observation.model_name = request.model_spec.name
        response = get_model_status_pb2.GetModelStatusResponse()
        return ParseDict({"model_version_status": statuses}, response)

    @_method
    async def HandleReloadConfigRequest(self, request: Any, observation: Observation) -> Any:
        raise StatusError("UNIMPLEMENTED", "This server follows its folder. Use `recurra promote`.")

    async def _predict(self, model: Model, name: str, request: Any, size: int) -> Any:
        signature = model.servable.signature(name)
        wanted = messages.wanted_outputs(request, signature)

        def respond(outputs: Arrays) -> Any:
            response = predict_pb2.PredictResponse(model_spec=_spec(model, name))
            for key in wanted:
                messages.fill(response.outputs[key], outputs[key])
            return response

        feeds = await self.engine.convert(size, messages.feeds_of, request, signature)
        instances = model.takes_rows(name) and adapter.instances_of(feeds, signature.inputs)
        if not instances:
            return await self.engine.others.alone(lambda: respond(signature.run(feeds)))
        rows = await self.engine.answer(model, name, instances, size)
        outputs = {
            key: _as_sent(
                adapter.as_column([row[key] for row in rows]), signature.outputs[key].dtype
            )
            for key in wanted
        }
        return await self.engine.convert(size, respond, outputs)

    async def _find(self, model_spec: Any, observation: Observation) -> Model:
        model = await self.engine.loader.find(*_wanted(model_spec))
        observation.model_name = model.version.name
        return model

    async def _on_examples(
        self, infer: Callable[..., Any], request: Any, observation: Observation
    ) -> dict[str, Any]:
        model = await self._find(request.model_spec, observation)
        name = messages.signature_name(request.model_spec)
        if name not in model.servable.signatures:
            raise InputError(f"No signature was found with the name: {name}")
        result = await self.engine.others.alone(
            infer, model.servable.signature(name), request.input
        )
        return {"model_spec": _spec(model, name), "result": result}


def _wanted(model_spec: Any) -> tuple[str, int | None, str | None]:
    if not model_spec.name:
        raise InputError("Missing ModelSpec, or its model name.")
    number = model_spec.version.value if model_spec.HasField("version") else None
    return model_spec.name, number, model_spec.version_label or None


def _spec(model: Model, signature_name: str) -> dict[str, Any]:
    name, number, _ = model.version
    return {"name": name, "version": {"value": number}, "signature_name": signature_name}


def _as_sent(column: Any, dtype: np.dtype) -> np.ndarray:
    array = np.array(column, dtype)
    if dtype.kind != "O":
        return array
    return np.frompyfunc(lambda each: each.encode() if isinstance(each, str) else each, 1, 1)(array)
