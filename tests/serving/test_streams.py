"""Streams over HTTP, and through the Python client."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import pytest

from recurra import InputError, ModelClient, RecurraError
from recurra.serving import streams


@pytest.fixture
def served(publish, running_sums, start_server):
    publish("sums", 1, running_sums())
    return start_server()


def opened(served, **options):
    reply = served.http.post("/streams", json={"model": "sums"} | options)
    return reply.raise_for_status().headers["location"]


def put(served, stream, number, *values):
    body = {"instance": [[value, 0] for value in values]}
    return served.http.put(f"{stream}/chunks/{number}", json=body)


def sums(reply):
    return reply.json()["prediction"]["sums"]


def test_a_retry_is_harmless_and_any_other_slip_changes_nothing(served):
    stream = opened(served)
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda _: sums(put(served, stream, 0, 1, 2)), range(4))) == [[1, 3]] * 4
        )
    slips = [(0, 5), (2, 5), (1, 13), (1, "x"), ("one", 5)]
    assert [put(served, stream, *slip).status_code for slip in slips] == [409, 409, 400, 400, 400]
    assert sums(put(served, stream, 1, 10)) == [13]
    assert served.http.get(stream).json()["next_chunk"] == 2
    assert served.http.post(f"{stream}/reset").json()["next_chunk"] == 0
    assert sums(put(served, stream, 0, 10)) == [10]
    served.http.delete(stream).raise_for_status()
    assert put(served, stream, 1, 10).status_code == 404


def test_an_idle_stream_expires_and_makes_room(served, monkeypatch):
    monkeypatch.setattr(streams, "MAX_STREAMS", 2)
    kept, brief = opened(served), opened(served, idle_seconds=0.01)
    time.sleep(0.02)
    assert "expired" in put(served, brief, 0, 1).json()["error"]
    served.until(lambda: served.http.post("/streams", json={"model": "sums"}).status_code == 201)
    assert served.http.post("/streams", json={"model": "sums"}).status_code == 429
    assert sums(put(served, kept, 0, 1)) == [1]


def test_the_memory_of_all_streams_is_bounded(served, monkeypatch):
    monkeypatch.setattr(streams, "MAX_STREAM_BYTES", 1000)
    first, second = opened(served), opened(served)
    assert [put(served, s, 0, *[0] * 150).status_code for s in (first, second)] == [200, 429]
    served.http.delete(first)
    assert put(served, second, 0, *[0] * 150).status_code == 200


def test_what_cannot_be_streamed_is_refused_with_the_reason(served, publish, summing):
    publish("both", 1, summing(), no_step="It is bidirectional.")
    for body, status, message in [
        ({"model": "both"}, 400, "both cannot be streamed. It is bidirectional."),
        ({"model": "none"}, 404, "Latest(none)"),
        ({"model": "sums", "version": 2}, 404, "Specific(sums, 2)"),
        ({"model": "sums", "idle_seconds": 1e9}, 400, "idle_seconds"),
        ({"modl": "sums"}, 400, "model: Field required"),
    ]:
        reply = served.http.post("/streams", json=body)
        assert (reply.status_code, message in reply.json()["error"]) == (status, True), reply.text
    with pytest.raises(InputError, match="bidirectional"):
        ModelClient("both", url=served.url).stream("client")


@pytest.mark.parametrize("state", ["server", "client"])
def test_interleaved_streams_each_equal_their_whole_sequence(served, state):
    def follow(seed):
        rng = np.random.default_rng(seed)
        steps = rng.integers(0, 9, (40, 2)).astype(float)
        with ModelClient("sums", url=served.url).stream(state) as stream:
            stream.send(pd.DataFrame(steps))
            stream.reset()
            chunks = np.split(steps, np.sort(rng.integers(0, 40, 12)))
            got = [value for chunk in chunks for value in stream.send(chunk)["sums"]]
        return got == steps.sum(axis=1).cumsum().tolist()

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(follow, range(6)))
    assert not len(served.engine.streams)


@pytest.mark.parametrize("state", ["server", "client"])
def test_a_stream_stays_on_its_version(served, repository, publish, running_sums, state):
    client = ModelClient("sums", url=served.url)
    stream = client.stream(state)
    assert stream.send([[1, 0]])["sums"] == [1]
    publish("sums", 2, running_sums(10.0))
    served.until(lambda: client.predict([[[1, 0]]])[0]["sums"] == [10])
    assert (stream.send([[1, 0]])["sums"], stream.version) == ([2], 1)
    repository.remove("sums", 1)
    with pytest.raises(InputError, match="sums"):
        stream.send([[1, 0]])


def test_the_client_repeats_a_chunk_whose_answer_was_lost(served, monkeypatch):
    stream, request = ModelClient("sums", url=served.url).stream(), httpx.Client.request

    def lose_once(*arguments, **options):
        monkeypatch.undo()
        request(*arguments, **options)
        raise httpx.ReadError("lost")

    monkeypatch.setattr(httpx.Client, "request", lose_once)
    assert [stream.send([[1, 0]])["sums"] for _ in range(2)] == [[1], [2]]


def test_the_client_sends_only_what_stock_tf_serving_takes(served, repository, start_server):
    # Without its manifest, an export is served strictly, as any other SavedModel is.
    (repository.root / "sums" / "1" / "assets.extra" / "recurra.json").unlink()
    strict = start_server()
    rows = [[[1, 2], [3, 4]], [], [[5, None]]]
    assert strict.http.post("/v1/models/sums:predict", json={"instances": rows}).status_code == 400
    client = ModelClient("sums", url=strict.url)
    assert str([answer["sums"] for answer in client.predict(rows)]) == "[[3.0, 10.0], [], [nan]]"
    stream = client.stream("client")
    assert [stream.send([[1, 2]])["sums"] for _ in range(2)] == [[3], [6]]


def test_the_client_needs_the_token_and_passes_on_others_rows(foreign, start_server):
    assert ModelClient("half", "old", foreign.url).predict([np.array([4.0])]) == [[3]]
    url = start_server(token="secret").url
    with pytest.raises(RecurraError, match="RECURRA_TOKEN"):
        ModelClient("half", url=url).predict([1])
    with pytest.raises(InputError, match="Latest"):
        ModelClient("half", url=url, token="secret").predict([1])
