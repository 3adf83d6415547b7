import math
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

from recurra.serving.export import Endpoint
from recurra.serving.rest import create_app

PREDICT = "/v1/models/sum:predict"
ONE_ROW = {"instances": [[[1, 2]]]}


@pytest.fixture
def server(repository, publish, summing, listen):
    publish("sum", 1, summing())
    return listen(create_app(repository))


def total(server, path=PREDICT):
    return server.post(path, json=ONE_ROW).json()["predictions"][0]["total"]


def test_rows_may_be_ragged_or_padded_and_keep_their_order(server):
    instances = [[[1, 2], [3, 4], [5, 6]], {"values": [[1, 1], [99, 99]], "length": 1}, []]
    assert server.post(PREDICT, json={"instances": instances}).json() == {
        "predictions": [
            {"total": 21, "steps": 3},
            {"total": 2, "steps": 1},
            {"total": 0, "steps": 0},
        ]
    }


def test_columnar_form(server):
    inputs = {"values": [[[1, 2], [3, 4]], [[5, 6], [9, 9]]], "length": [2, 1], "extra": 0}
    reply = server.post(PREDICT, json={"inputs": inputs})
    assert reply.json() == {"outputs": {"total": [10, 11], "steps": [2, 1]}}


@pytest.mark.parametrize("missing", ["NaN", "null"])
def test_a_missing_reading_reaches_the_model_as_nan(server, missing):
    reply = server.post(PREDICT, content=f'{{"instances": [[[1, {missing}]]]}}')
    assert math.isnan(reply.json()["predictions"][0]["total"])


def test_a_single_output_is_bare_and_text_may_be_base64(server, publish):
    shout = Endpoint(
        {"text": tf.TensorSpec([None], tf.string)}, lambda raw: {"loud": raw["text"] + "!"}
    )
    publish("shout", 1, shout)
    texts = ["héllo", {"b64": "aGk="}]
    path = "/v1/models/shout:predict"
    assert server.post(path, json={"instances": texts}).json() == {"predictions": ["héllo!", "hi!"]}
    assert server.post(path, json={"inputs": texts}).json() == {"outputs": ["héllo!", "hi!"]}


def test_a_new_version_answers_at_once_and_old_ones_stay(server, publish, summing):
    assert total(server) == 3
    publish("sum", 2, summing(10.0))
    assert total(server) == 30
    assert total(server, "/v1/models/sum/versions/1:predict") == 3
    assert server.get("/v1/models/sum").json() == {
        "model_version_status": [
            {
                "version": "2",
                "state": "AVAILABLE",
                "status": {"error_code": "OK", "error_message": ""},
            }
        ]
    }


def test_a_model_that_was_deleted_and_trained_again_is_the_new_one(
    server, repository, publish, summing
):
    assert total(server) == 3
    shutil.rmtree(repository.root / "sum")
    publish("sum", 1, summing(2.0))
    assert total(server) == 6


def test_a_broken_version_leaves_the_one_before_serving(server, publish, summing):
    (publish("sum", 2, summing(10.0)) / "saved_model.pb").write_bytes(b"junk")
    assert total(server) == 3
    states = server.get("/v1/models/sum").json()["model_version_status"]
    assert [(s["version"], s["state"]) for s in states] == [("2", "END"), ("1", "AVAILABLE")]
    assert server.post("/v1/models/sum/versions/2:predict", json=ONE_ROW).status_code == 500


def test_errors_have_tf_servings_codes_and_name_the_cause(server):
    row = '{"instances": [[[1, 2]]]}'
    for method, path, body, status, message in [
        ("POST", "/v1/models/x:predict", row, 404, "Servable not found for request: Latest(x)"),
        ("POST", "/v1/models/sum/versions/0:predict", row, 404, "Specific(sum, 0)"),
        ("POST", "/v1/models/x:predict", "{", 400, "JSON Parse error"),
        ("GET", "/v1/models/x", "", 404, "Could not find any versions of model x"),
        ("GET", "/v1/models/%2E%2E", "", 404, "Could not find any versions"),
        ("GET", "/v1/models/sum/versions/7", "", 404, "Could not find version 7 of model sum"),
        ("GET", "/v1/models", "", 400, "Missing model name"),
        ("GET", PREDICT, "", 400, f"Malformed request: GET {PREDICT}"),
        ("POST", PREDICT, "[" * 100_000, 400, "JSON Parse error"),
        ("POST", PREDICT, "{}", 400, "exactly one of"),
        ("POST", PREDICT, '{"instances": []}', 400, "at least one"),
        ("POST", PREDICT, '{"signature_name": "x", "inputs": 1}', 400, "not found in signature"),
        ("POST", PREDICT, '{"inputs": {"values": [[]], "length": [0, 0]}}', 400, "equally long"),
        ("POST", PREDICT, '{"instances": [[], [[1, 2, 3]]]}', 400, "element: 1. Expected values"),
        ("POST", PREDICT, '{"instances": [[["1", "2"]]]}', 400, "shape [steps, 2]"),
        ("POST", PREDICT, '{"instances": [[[1, 1e39]]]}', 400, "infinite or beyond"),
        ("POST", PREDICT, '{"instances": [{"values": [], "length": 1}]}', 400, "length is 1"),
        ("POST", PREDICT, f'{{"instances": [{[[0, 0]] * 20_001}]}}', 400, "limit is 20,000"),
        ("POST", PREDICT, " " * (65 << 20), 413, "limit of 64 MiB"),
    ]:
        reply = server.request(method, path, content=body)
        assert (reply.status_code, message in reply.json()["error"]) == (status, True), reply.text


def test_a_held_version_answers_only_by_number_or_label(server, repository, publish, summing):
    publish("sum", 2, summing(10.0), is_held=True)
    repository.promote("sum", 2, "canary")
    routes = ["", "/versions/2", "/labels/canary", "/labels/live"]
    assert [total(server, f"/v1/models/sum{route}:predict") for route in routes] == [3, 30, 30, 3]
    assert server.post("/v1/models/sum/labels/other:predict", json=ONE_ROW).status_code == 400


def test_no_request_fails_while_versions_are_promoted(server, repository, publish, summing):
    publish("sum", 2, summing(10.0))
    publish("sum", 3, summing(100.0))
    answers = set()
    with ThreadPoolExecutor(2) as pool:
        for version in [1, 3] * 15:
            asked = [
                pool.submit(total, server, p)
                for p in (PREDICT, PREDICT.replace(":", "/versions/3:"))
            ]
            time.sleep(0.003)
            repository.promote("sum", version)
            answers.add(tuple(answer.result() for answer in asked))
    assert answers <= {(3, 300), (300, 300)}
