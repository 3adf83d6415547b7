"""The server, and models.config, as versions come and go."""

import gc
import shutil
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from recurra import InputError, ModelClient
from recurra.serving import loader, model
from recurra.serving.repository import Repository

WARM_UP = "assets.extra/tf_serving_warmup_requests"


@pytest.fixture
def served(publish, summing, start_server):
    publish("sum", 1, summing())
    return start_server()


def ask(served, route="", name="sum"):
    return served.http.post(f"/v1/models/{name}{route}:predict", json={"instances": [[[1, 2]]]})


def total(served, route="", name="sum"):
    return ask(served, route, name).raise_for_status().json()["predictions"][0]["total"]


def states(served):
    statuses = served.http.get("/v1/models/sum").json()["model_version_status"]
    return [(status["version"], status["state"]) for status in statuses]


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(loader, "_SECONDS_OF_PATIENCE", 60)  # However busy the machine is.


def test_a_new_version_answers_at_once_and_old_ones_stay(served, publish, summing):
    assert total(served) == 3
    publish("sum", 2, summing(10.0))
    assert (total(served), total(served, "/versions/1")) == (30, 3)
    assert states(served) == [("2", "AVAILABLE"), ("1", "AVAILABLE")]


def test_the_old_version_answers_until_the_new_one_is_warm(served, publish, summing, monkeypatch):
    assert total(served) == 3
    is_warming, gate = threading.Event(), threading.Event()
    monkeypatch.setattr(model, "replay_warm_up", lambda *_: (is_warming.set(), gate.wait(60)))
    monkeypatch.setattr(loader, "_SECONDS_OF_PATIENCE", 0.01)
    publish("sum", 2, summing(10.0))
    assert is_warming.wait(60)  # No request asked for it.
    during = total(served), states(served)
    gate.set()
    assert during == (3, [("2", "LOADING"), ("1", "AVAILABLE")])
    served.until(lambda: total(served) == 30)


def test_a_model_that_was_deleted_and_trained_again_is_the_new_one(
    served, repository, publish, summing
):
    assert total(served) == 3
    shutil.rmtree(repository.root / "sum")
    assert ask(served).status_code == 404
    publish("sum", 1, summing(2.0))
    assert total(served) == 6


def test_stray_files_and_folders_change_nothing(served, repository, publish, summing):
    assert total(served) == 3
    shutil.rmtree(repository.root / "sum" / "1" / "variables")
    (repository.root / "loop").symlink_to("loop")
    publish("sum", 2**63, summing(10.0))
    (repository.root / "sum" / "labels.json").write_text("junk")
    assert (total(served), total(served, "/labels/live"), repository.names()) == (3, 3, ["sum"])


def test_a_signature_that_is_not_dense_fails_alone(served, repository, save_foreign):
    text = {"x": tf.TensorSpec([None], tf.string)}
    save_foreign(
        repository.root / "words" / "1",
        serving_default=(lambda x: {"y": tf.strings.split(x)}, text),
        dense=(lambda x: {"y": tf.strings.length(x)}, text),
    )
    client = ModelClient("words", url=served.url)
    assert client.predict([b"\xff\xfe"], "dense") == [2]
    with pytest.raises(InputError, match="y is ragged or sparse"):
        client.predict(["a b"])


def test_the_client_follows_a_version_with_other_outputs(served, publish, summing, running_sums):
    publish("sum", 2, running_sums())
    client = ModelClient("sum", url=served.url)
    assert client.predict([[[1, 2]]]) == [{"sums": [3], "length": 1}]
    publish("sum", 3, summing())
    assert client.predict([[[1, 2]]]) == [{"total": 3, "steps": 1}]


def failing_warm_up(export):
    log = PredictionLog(predict_log={"request": {"inputs": {"x": tf.make_tensor_proto(1)}}})
    with tf.io.TFRecordWriter(str(export / WARM_UP)) as file:
        file.write(log.SerializeToString())


@pytest.mark.parametrize(
    "damage",
    [
        lambda export: (export / "saved_model.pb").write_bytes(b"junk"),
        lambda export: (export / WARM_UP).write_bytes((export / WARM_UP).read_bytes()[:-3]),
        lambda export: (export / WARM_UP).write_bytes((export / WARM_UP).read_bytes() * 1001),
        failing_warm_up,
    ],
    ids=["graph", "cut warm-up", "long warm-up", "failing warm-up"],
)
def test_a_broken_version_leaves_the_one_before_serving_until_mended(
    served, start_server, repository, publish, summing, damage
):
    whole = publish("other", 1, summing(10.0))
    broken = shutil.copytree(whole, repository.root / "sum" / "next")
    damage(broken)
    broken = broken.rename(broken.with_name("2"))
    for server in (served, start_server()):
        assert total(server) == 3
        assert states(server) == [("2", "END"), ("1", "AVAILABLE")]
        assert ask(server, "/versions/2").status_code == 404
    for name in ("saved_model.pb", WARM_UP):
        (broken / name).write_bytes((whole / name).read_bytes())
    served.until(lambda: total(served) == 30)


def test_a_held_version_answers_only_by_number_or_label(served, repository, publish, summing):
    publish("sum", 2, summing(10.0), is_held=True)
    repository.promote("sum", 2, "canary")
    routes = ["", "/versions/2", "/labels/canary", "/labels/live"]
    assert [total(served, route) for route in routes] == [3, 30, 30, 3]


def test_no_request_fails_while_versions_are_promoted(served, repository, publish, summing):
    publish("sum", 2, summing(10.0))
    publish("sum", 3, summing(100.0))
    routes = ["", "/versions/3", "/labels/live"]
    with ThreadPoolExecutor(3) as pool:
        for version in [1, 3] * 15:
            asked = [pool.submit(total, served, route) for route in routes]
            time.sleep(0.003)
            repository.promote("sum", version)
            live, third, labelled = (answer.result() for answer in asked)
            assert ({live, labelled} <= {3, 300}, third) == (True, 300)
            assert total(served) == {1: 3, 3: 300}[version]


def test_the_least_used_versions_leave_memory(start_server, publish, summing, monkeypatch):
    monkeypatch.setattr(loader, "MAX_LOADED_VERSIONS", 2)
    sessions, replay = weakref.WeakSet(), model.replay_warm_up

    def noting(path, servable):
        sessions.add(servable.signature().session)
        replay(path, servable)

    def loaded():
        gc.collect()
        return len(sessions)

    monkeypatch.setattr(model, "replay_warm_up", noting)
    for scale in range(5):
        publish(f"m{scale}", 1, summing(float(scale)))
    served = start_server()
    assert [total(served, name=f"m{scale}") for scale in [0, 1, 2, 3, 4, 0]] == [0, 3, 6, 9, 12, 0]
    served.until(lambda: loaded() == 2)


def test_models_config_follows_each_change(tmp_path):
    repository = Repository(tmp_path / 'a "café"')

    def entries():
        text = (repository.root / "models.config").read_text()
        configs = text_format.Parse(text, ModelServerConfig()).model_config_list.config
        assert all(config.model_version_policy.HasField("all") for config in configs)
        return {c.name: (c.base_path, dict(c.version_labels)) for c in configs}

    for version in (1, 2):
        (export := tmp_path / "export").mkdir()
        repository.publish(export, "m", version)
    folder = str(repository.root / "m")
    assert entries() == {"m": (folder, {"live": 2})}
    repository.promote("m", 2, "canary")
    assert entries() == {"m": (folder, {"live": 2, "canary": 2})}
    repository.promote("m", 1)
    assert entries() == {"m": (folder, {"live": 1}), "m@held": (f"{folder}/held", {"canary": 2})}
    for version in (2, 1):
        repository.remove("m", version)
    assert entries() == {}
