"""Through the client of the tensorflow-serving-api package."""

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    regression_pb2,
)
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from recurra.serving.export import Endpoint

X = tf.make_tensor_proto([[2.0]])
THREE = tf.train.Feature(float_list={"value": [3]})
EXAMPLES = {"example_list": {"examples": [{"features": {"feature": {"x": THREE}}}]}}


@pytest.fixture
def stub(foreign):
    return PredictionServiceStub(foreign.channel)


def code_of(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value.code().name


@pytest.mark.parametrize(
    ("choice", "version"), [({}, 7), ({"version": {"value": 1}}, 1), ({"version_label": "old"}, 1)]
)
def test_predict_names_the_version_and_fills_typed_fields(stub, choice, version):
    reply = stub.Predict(PredictRequest(model_spec={"name": "half"} | choice, inputs={"x": X}))
    spec = reply.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == (
        "half",
        version,
        "serving_default",
    )
    assert reply.outputs["y"].float_val == [1 + version]


@pytest.mark.parametrize(
    "array",
    [
        *(np.array([[1, 0, 3]], name) for name in ["float16", "float64", "int8", "uint64", "bool"]),
        np.array([b"\xff\0", b""], object),
        np.zeros((2, 0), "float32"),
        np.array(5, "int64"),
    ],
    ids=str,
)
def test_each_type_comes_back(stub, array):
    spec = {"name": "an echo", "signature_name": tf.as_dtype(array.dtype).name}
    reply = stub.Predict(PredictRequest(model_spec=spec, inputs={"x": tf.make_tensor_proto(array)}))
    np.testing.assert_array_equal(tf.make_ndarray(reply.outputs["y"]), array, strict=True)


def test_outputs_can_be_filtered(stub):
    inputs = {"a": tf.make_tensor_proto([1.0]), "b": tf.make_tensor_proto([2])}
    spec = {"name": "half", "signature_name": "two"}
    reply = stub.Predict(PredictRequest(model_spec=spec, inputs=inputs, output_filter=["sum"]))
    assert {name: list(tensor.float_val) for name, tensor in reply.outputs.items()} == {"sum": [3]}


def test_an_omitted_input_takes_the_signatures_default(start_server, repository, save_foreign):
    def scaled(x, by=tf.constant(3.0)):  # noqa: B008
        return {"y": x * by}

    module = tf.Module()
    module.scaled = tf.function(scaled, input_signature=[tf.TensorSpec(None), tf.TensorSpec([])])
    tf.saved_model.save(module, str(repository.root / "scaled" / "1"), module.scaled)
    stub = PredictionServiceStub(start_server().channel)
    reply = stub.Predict(PredictRequest(model_spec={"name": "scaled"}, inputs={"x": X}))
    assert reply.outputs["y"].float_val == [6]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"model_spec": {}}, "INVALID_ARGUMENT"),
        ({"model_spec": {"name": "x" * 100_000}}, "NOT_FOUND"),
        ({"model_spec": {"name": "half", "version": {"value": 0}}}, "NOT_FOUND"),
        ({"model_spec": {"name": "half", "version_label": "x"}}, "INVALID_ARGUMENT"),
        ({"model_spec": {"name": "half", "signature_name": "x"}}, "FAILED_PRECONDITION"),
        ({"inputs": {}}, "INVALID_ARGUMENT"),
        ({"inputs": {"x": X, "z": X}}, "INVALID_ARGUMENT"),
        ({"inputs": {"x": tf.make_tensor_proto([[2]])}}, "INVALID_ARGUMENT"),
        ({"inputs": {"x": tf.make_tensor_proto(1.0, shape=[2**20] * 2)}}, "INVALID_ARGUMENT"),
        ({"inputs": {"x": type(X)(dtype=X.dtype, tensor_content=b"abc")}}, "INVALID_ARGUMENT"),
        ({"output_filter": ["z"]}, "INVALID_ARGUMENT"),
        ({"output_filter": ["y", "y"]}, "INVALID_ARGUMENT"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors(stub, fields, code):
    request = PredictRequest(**{"model_spec": {"name": "half"}, "inputs": {"x": X}} | fields)
    assert code_of(stub.Predict, request) == code


def test_classify_regress_and_both_at_once(stub):
    def spec(kind):
        return {"name": "half", "signature_name": kind}

    classified = stub.Classify(
        classification_pb2.ClassificationRequest(model_spec=spec("classify"), input=EXAMPLES)
    ).result
    regressed = stub.Regress(
        regression_pb2.RegressionRequest(model_spec=spec("regress"), input=EXAMPLES)
    ).result
    assert [(c.label, c.score) for c in classified.classifications[0].classes] == [
        ("up", 3),
        ("down", -3),
    ]
    assert regressed.regressions[0].value == 6
    tasks = [
        {"model_spec": spec(kind), "method_name": f"tensorflow/serving/{kind}"}
        for kind in ("classify", "regress")
    ]
    first, second = stub.MultiInference(
        inference_pb2.MultiInferenceRequest(tasks=tasks, input=EXAMPLES)
    ).results
    assert (first.classification_result, second.regression_result) == (classified, regressed)
    assert first.model_spec.version.value == 7


def test_metadata_and_status(foreign, stub):
    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "half"})
    assert code_of(stub.GetModelMetadata, request) == "INVALID_ARGUMENT"
    request.metadata_field.append("signature_def")
    found = get_model_metadata_pb2.SignatureDefMap()
    stub.GetModelMetadata(request).metadata["signature_def"].Unpack(found)
    assert set(found.signature_def["two"].inputs) == {"a", "b"}

    get_status, kinds = ModelServiceStub(foreign.channel).GetModelStatus, get_model_status_pb2
    status = get_status(kinds.GetModelStatusRequest(model_spec={"name": "half"}))
    first = status.model_version_status[0]
    assert (first.version, first.state) == (7, kinds.ModelVersionStatus.AVAILABLE)
    assert code_of(get_status, kinds.GetModelStatusRequest(model_spec={"name": "x"})) == "NOT_FOUND"


def test_our_models_take_text_and_keep_their_padding(start_server, publish, running_sums):
    publish("sums", 1, running_sums())
    text = {"text": tf.TensorSpec([None], tf.string)}
    publish("shout", 1, Endpoint(text, lambda raw: {"loud": raw["text"] + "!"}))
    stub = PredictionServiceStub(start_server().channel)

    def predict(name, **inputs):
        tensors = {key: tf.make_tensor_proto(value) for key, value in inputs.items()}
        outputs = stub.Predict(PredictRequest(model_spec={"name": name}, inputs=tensors)).outputs
        return {key: tf.make_ndarray(tensor).tolist() for key, tensor in outputs.items()}

    assert predict("shout", text=["é"]) == {"loud": ["é!".encode()]}
    assert predict("sums", values=np.ones((2, 3, 2), "float32"), length=[1, 2]) == {
        "sums": [[2, 0, 0], [2, 4, 0]],
        "length": [1, 2],
    }


def test_a_few_bytes_that_stand_for_a_large_tensor_count_as_large(foreign, stub, monkeypatch):
    monkeypatch.setattr(foreign.engine.budget, "free", 1 << 20)
    inputs = {"x": tf.make_tensor_proto(1.0, shape=[1 << 20, 1])}
    request = PredictRequest(model_spec={"name": "half"}, inputs=inputs)
    assert (request.ByteSize() < 99, code_of(stub.Predict, request)) == (True, "UNAVAILABLE")


def test_the_token_is_needed(start_server):
    stub = PredictionServiceStub(start_server(token="secret").channel)
    request = PredictRequest(model_spec={"name": "none"})
    sent = [[], [("authorization", "Bearer secre")], [("authorization", "Bearer secret")]]
    codes = [code_of(stub.Predict, request, metadata=metadata) for metadata in sent]
    assert codes == ["UNAUTHENTICATED", "UNAUTHENTICATED", "NOT_FOUND"]
