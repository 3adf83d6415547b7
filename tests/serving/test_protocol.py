"""TF Serving's REST protocol, on models that are not ours. Expected values are from its source."""

import gzip
import json

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

HALF = "/v1/models/half"
ECHO = "/v1/models/an%20echo:predict"
ROW = '{"instances": [[2]]}'


@pytest.fixture
def http(foreign):
    return foreign.http


@pytest.mark.parametrize(
    ("route", "body", "expected"),
    [
        (":predict", {"instances": [[2], [4.0]]}, {"predictions": [[8], [9]]}),
        (":predict", {"instances": [{"x": [2]}], "other": 1}, {"predictions": [[8]]}),
        (":predict", {"instances": [2, 4], "signature_name": ""}, {"predictions": [8, 9]}),
        (":predict", {"inputs": {"x": [[2, 4]], "extra": None}}, {"outputs": [[8, 9]]}),
        (":predict", {"inputs": 2}, {"outputs": 8}),
        (":predict", {"inputs": []}, {"outputs": []}),
        ("/VERSIONS/01:predict", {"inputs": 2}, {"outputs": 2}),
        ("/labels/old:predict", {"inputs": 2}, {"outputs": 2}),
        (
            ":predict",
            {"signature_name": "two", "instances": [{"a": 0.5, "b": 1}]},
            {"predictions": [{"sum": 1.5, "b": 1}]},
        ),
        (
            ":predict",
            {"signature_name": "two", "inputs": {"a": [0.5, 1], "b": [1]}},
            {"outputs": {"sum": [1.5, 2], "b": [1]}},
        ),
        (
            ":predict",
            {"signature_name": "raw", "instances": [{"b64": "aGk="}, "é"]},
            {
                "predictions": [
                    {"y": "hi", "y_bytes": {"b64": "aGk="}},
                    {"y": "é", "y_bytes": {"b64": "w6k="}},
                ]
            },
        ),
        (
            ":predict",
            {"signature_name": "lengths", "instances": [[1, 2], [5], [3, 4]]},
            {"predictions": [[1, 3], [5], [3, 7]]},
        ),
        (
            ":classify",
            {"signature_name": "classify", "examples": [{"x": 0.1}]},
            {"results": [[["up", 0.1], ["down", -0.1]]]},
        ),
        (
            ":regress",
            {
                "signature_name": "regress",
                "context": {"shift": 1},
                "examples": [{"x": 1.0}, {"x": [2.5]}],
            },
            {"results": [4, 7]},
        ),
    ],
)
def test_answers(http, route, body, expected):
    reply = http.post(HALF + route, content=json.dumps(body) + " trailing } bytes")
    assert (reply.json(), reply.headers["content-type"]) == (expected, "application/json")


def request(signature, **body):
    return json.dumps({"signature_name": signature, **body})


@pytest.mark.parametrize(
    ("line", "body", "status", "message"),
    [
        ("POST x:predict", ROW, 404, "Servable not found for request: Latest(x)"),
        ("POST half/versions/0:predict", ROW, 404, "Specific(half, 0)"),
        ("GET x/metadata", "", 404, "Latest(x)"),
        ("POST half/labels/new:predict", ROW, 400, "Unrecognized servable version label: new"),
        ("POST x:predict", "{", 400, "JSON Parse error"),
        ("POST x:predict", '{"signature_name": 1}', 400, "must be a string"),
        ("GET x", "", 404, "Could not find any versions of model x"),
        ("GET Half%00", "", 404, "Could not find any versions"),
        ("GET %2E%2E", "", 404, "Could not find any versions"),
        ("GET half%2F..%2Fhalf", "", 404, "Could not find any versions"),
        ("GET half?a=1", "", 404, "of model half?a=1"),
        ("GET half/versions/8", "", 404, "Could not find version 8 of model half"),
        ("GET half/", "", 400, "Malformed request: GET /v1/models/half/"),
        ("PUT half", "", 400, "Malformed request"),
        ("GET half:predict", "", 400, "Malformed request"),
        ("POST half:PREDICT", ROW, 400, "Malformed request"),
        ("POST half:predict?a=1", ROW, 400, "Malformed request"),
        ("POST half/versions/1/labels/old:predict", ROW, 400, "Malformed request"),
        ("POST half:predict", "[" * 100_000, 400, "JSON Parse error"),
        ("POST half:predict", "[]", 400, "must be a JSON object"),
        ("POST half:predict", "{}", 400, "Missing 'inputs' or 'instances' key"),
        ("POST half:predict", '{"inputs": 1, "instances": [1]}', 400, "exactly one"),
        ("POST half:predict", '{"instances": []}', 400, "at least one"),
        ("POST half:predict", request("x", inputs=1), 400, '"x" not found in signature def'),
        ("POST half:predict", '{"instances": [[1], [1, 2]]}', 400, "process element: 1"),
        ("POST half:predict", '{"inputs": [[1], [1, 2]]}', 400, "equally long"),
        ("POST half:predict", '{"instances": [{"x": 1}, 1]}', 400, "process element: 1"),
        ("POST half:predict", '{"instances": [{"x": 1, "z": 1}]}', 400, "no input 'z'"),
        ("POST half:predict", request("two", inputs={"a": 1}), 400, "Missing named input: b"),
        ("POST half:predict", request("two", instances=[1]), 400, "Expected an object"),
        ("POST half:predict", request("total", instances=[1]), 400, "first dimension"),
        ("POST half:predict", request("two", inputs={"a": [1, 2], "b": [1] * 3}), 400, "shapes"),
        ("POST half:classify", '{"examples": [{}]}', 400, "needs the outputs"),
        ("POST half:regress", request("regress", examples=[]), 400, "at least one"),
        ("POST half:regress", request("regress", examples=[{"x": 1}]), 400, "Key: x"),
        ("POST half:regress", request("regress", examples=[{"x": [1, 0.5]}]), 400, "one kind"),
        ("POST half:regress", request("regress", examples=[{"x": None}]), 400, "one kind"),
        ("POST half:regress", request("regress", examples=[{"x": 2**63}]), 400, "feature 'x'"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_errors(http, line, body, status, message):
    method, route = line.split()
    reply = http.request(method, f"/v1/models/{route}", content=body)
    assert (reply.status_code, message in reply.json()["error"]) == (status, True), reply.text


def test_routes_that_are_not_a_models(http):
    assert "Missing model name" in http.get("/v1/models").json()["error"]
    too_high = http.get(f"{HALF}/versions/{2**63}")
    assert (too_high.status_code, too_high.content) == (400, b"")
    assert (http.options(HALF).status_code, http.get("/v2/models").status_code) == (400, 404)
    assert http.options(HALF, headers={"Origin": str(http.base_url)}).status_code == 200


@pytest.mark.parametrize(
    ("dtype", "sent", "received"),
    [
        ("float32", "[0.2, 3, NaN, -Infinity, 1e39]", "[0.2, 3.0, NaN, -Infinity, Infinity]"),
        ("float32", "[[], []]", "[[], []]"),
        ("int64", "[9223372036854775807]", "[9223372036854775807]"),
        ("uint64", "[18446744073709551615]", "[18446744073709551615]"),
        ("int8", "[257]", "[1]"),
        ("bool", "true", "true"),
        ("string", '"null\\u0000"', '"null\\u0000"'),
        *(("float32", wrong, None) for wrong in ("null", '"1"', "true", "1" * 400)),
        *(("int32", wrong, None) for wrong in ("1.0", "2147483648", "false")),
        ("uint64", "-1", None),
        ("bool", "1", None),
        *(("string", wrong, None) for wrong in ("1", '[{"b64": "?"}]', '[{"b64": "", "a": 1}]')),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_type_takes_only_its_own_values(http, dtype, sent, received):
    reply = http.post(ECHO, content=f'{{"signature_name": "{dtype}", "inputs": {sent}}}')
    assert reply.status_code == (200 if received else 400), reply.text
    if received:
        assert json.dumps(reply.json()["outputs"]) == received


def test_bytes_that_are_not_text_go_out_as_they_are(http):
    assert b'"\xff"' in http.post(ECHO, content=request("string", inputs={"b64": "/w=="})).content


def test_half_precision_is_unsupported(http):
    bodies = [request("float16", inputs=[1]), request("float16", instances=[1])]
    assert [http.post(ECHO, content=body).status_code for body in bodies] == [501, 400]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("special", [-0.0, np.inf, 7.038530691851209e-26])
def test_floats_come_back_bit_for_bit(http, dtype, special):
    values = np.frombuffer(np.random.default_rng(0).bytes(80_000), dtype)
    values = np.append(values[np.isfinite(values)], special).astype(dtype)
    reply = http.post(ECHO, content=request(dtype, inputs=values.tolist()))
    assert np.array(reply.json()["outputs"], dtype).tobytes() == values.tobytes()


def test_gzip_and_the_limits_of_a_body(http):
    def post(body, encoding="gzip"):
        return http.post(f"{HALF}:predict", content=body, headers={"Content-Encoding": encoding})

    assert post(gzip.compress(ROW.encode())).json() == {"predictions": [[8]]}
    assert post(gzip.compress(ROW.encode())[:-9]).status_code == 400
    for reply, limit in [
        (post(b" " * (101 << 20), "identity"), "100 MiB."),
        (post(gzip.compress(b" " * (101 << 20), 1)), "100 MiB, once inflated."),
        (post(gzip.compress(b'{"inputs": [' + b"0," * 16_000_000 + b"0]}", 1)), "000 values."),
    ]:
        assert (reply.status_code, reply.json()["error"][-len(limit) :]) == (413, limit)
    assert post(ROW, "identity").status_code == 200


def test_status_ignores_a_label_and_metadata_lists_signatures(http):
    available = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    for route in ("", "/labels/unknown", "/METADATA"):
        assert (
            http.get(HALF + route).json()["model_version_status"][0] == {"version": "7"} | available
        )
    metadata = http.get(f"{HALF}/labels/old/metadata").json()
    assert metadata["model_spec"] == {"name": "half", "signature_name": "", "version": "1"}
    signatures = metadata["metadata"]["signature_def"]["signature_def"]
    assert "__saved_model_init_op" in signatures
    assert signatures["serving_default"]["defaults"] == {}
    assert signatures["serving_default"]["inputs"]["x"] == {
        "name": "serving_default_x:0",
        "dtype": "DT_FLOAT",
        "tensor_shape": {
            "dim": [{"size": "-1", "name": ""}, {"size": "1", "name": ""}],
            "unknown_rank": False,
        },
    }


def test_each_listed_example_works(http):
    models = http.get("/models").json()["models"]
    assert [(m["name"], m["versions"]) for m in models] == [("an echo", [1]), ("half", [7, 1])]
    for example in (model["example"] for model in models):
        assert http.post(example["path"], json=example["body"]).status_code == 200


def test_metrics_count_requests_but_no_invented_names(http):
    def counts():
        families = text_string_to_metric_families(http.get("/monitoring/prometheus/metrics").text)
        (family,) = (each for each in families if each.name == ":tensorflow:serving:request_count")
        return {(s.labels["model_name"], s.labels["status"]): s.value for s in family.samples}

    http.post(f"{HALF}:predict", content=ROW)
    before = counts()["half", "OK"]
    http.post(f"{HALF}:predict", content=ROW)
    http.post("/v1/models/invented:predict", content=ROW)
    assert counts()["half", "OK"] == before + 1
    assert {name for name, _ in counts()} <= {"", "half", "an echo"}
    assert http.get("/health").json()["healthy"]
