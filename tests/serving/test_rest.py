"""What the server adds for our own models: ragged rows, and batches across requests."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import tensorflow as tf

from recurra.serving import batching, bodies
from recurra.serving.export import Endpoint
from recurra.serving.model import Model

PREDICT = "/v1/models/sum:predict"


@pytest.fixture
def server(publish, summing, start_server):
    publish("sum", 1, summing())
    return start_server().http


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


def test_answers_are_cut_only_where_tf_serving_would_refuse(server, publish, running_sums):
    publish("sums", 1, running_sums())

    def sums(*instances):
        reply = server.post("/v1/models/sums:predict", json={"instances": instances})
        return [answer["sums"] for answer in reply.json()["predictions"]]

    padded = [{"values": [[1, 1]] * 3, "length": length} for length in (1, 2)]
    assert sums(*padded) == [[2, 0, 0], [2, 4, 0]]
    assert sums([[1, 1]], [[1, 1]] * 2) == [[2], [2, 4]]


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
    assert "limit is 20,000" in server.post(path, json={"inputs": ["é" * 20_001]}).text


def test_errors_name_the_cause(server):
    for body, message in [
        ('{"inputs": {"values": [[]], "length": [0, 0]}}', "equally long"),
        ('{"instances": [[], [[1, 2, 3]]]}', "element: 1. Expected values"),
        ('{"instances": [[[1, 2], [3]]]}', "shape [steps, 2]"),
        ('{"instances": [[["1", "2"]]]}', "shape [steps, 2]"),
        ('{"instances": [[[1, 1e39]]]}', "infinite or beyond"),
        ('{"instances": [{"values": [], "length": 1}]}', "length is 1"),
        ('{"instances": [{"values": [], "length": 0.0}]}', "one int32 number"),
        (f'{{"instances": [{[[0, 0]] * 20_001}]}}', "limit is 20,000"),
        (f'{{"inputs": {{"values": [{[[0, 0]] * 20_001}], "length": [1]}}}}', "is 20,000"),
        (f'{{"instances": {[[]] * 10_001}}}', "limit is 10,000"),
    ]:
        reply = server.post(PREDICT, content=body)
        assert (reply.status_code, message in reply.json()["error"]) == (400, True), reply.text


def test_waiting_requests_share_a_run_a_bad_one_fails_alone_and_a_full_queue_refuses(
    publish, running_sums, start_server, monkeypatch
):
    publish("sums", 1, running_sums())
    served = start_server(threads=1)
    gate, sizes, answer_rows = threading.Event(), [], Model.answer_rows

    def held_up(model, signature, rows):
        sizes.append(len(rows))
        gate.wait(60)
        return answer_rows(model, signature, rows)

    def ask(value, steps=1):
        return served.http.post(
            "/v1/models/sums:predict", json={"instances": [[[value, 0]] * steps]}
        )

    monkeypatch.setattr(Model, "answer_rows", held_up)
    monkeypatch.setattr(batching, "MAX_QUEUED_REQUESTS", 3)
    for values in ([1, 2, 3], [1, 13, 3]):
        gate.clear()
        sizes.clear()
        with ThreadPoolExecutor(4) as pool:
            pool.submit(ask, 0)
            served.until(lambda: sizes == [1])
            asked = [pool.submit(ask, value, steps) for steps, value in enumerate(values, 1)]
            served.until(lambda: len(served.engine.batcher) == 3)
            refused = ask(0).status_code
            gate.set()
        first, second, third = (reply.result().json() for reply in asked)
        assert (refused, sizes[1]) == (503, 3)
        assert first["predictions"] == [{"sums": [1], "length": 1}]
        assert third["predictions"] == [{"sums": [3, 6, 9], "length": 3}]
    assert second == {"error": "13 is unlucky."}


def test_bodies_under_way_are_bounded_and_give_their_room_back(
    publish, summing, start_server, monkeypatch
):
    publish("sum", 1, summing())
    monkeypatch.setattr(bodies, "MAX_BYTES_UNDER_WAY", 1000)
    monkeypatch.setattr(bodies, "SMALL_BYTES", 500)
    served, is_done = start_server(), threading.Event()
    body = b'{"instances": [[]]}'.ljust(600)

    def slowly():
        yield body
        is_done.wait(60)

    def status():
        return served.http.post(PREDICT, content=body).status_code

    assert status() == 200
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(httpx.post, served.url + PREDICT, content=slowly(), trust_env=False)
        served.until(lambda: served.engine.budget.free == 400)
        refused = status()
        served.http.post(PREDICT, content=body[:500]).raise_for_status()
        is_done.set()
    assert (refused, slow.result().status_code, status()) == (503, 200, 200)
