"""One model's life: retrained badly, started warm, promoted, rolled back, pruned and deleted."""

import csv
import random

import pytest

import recurra as library


def changed(topics_job, folder, change):
    with topics_job.with_name("train.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    with (folder / "changed.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *change(rows)])
    return {"train": str(folder / "changed.csv"), "input": "text", "target": "topic"}


def with_shuffled_labels(rows):
    labels = random.Random(0).sample([label for _, label in rows], len(rows))
    return [(text, label) for (text, _), label in zip(rows, labels, strict=True)]


def with_a_new_topic(rows):
    return rows + [(text.replace("cat", "bus"), "cars") for text, _ in rows if "cat" in text]


@pytest.fixture(scope="module")
def life(start, tmp_path_factory, topics_job):
    """The service, and the results of a good version, a bad one and a grown one."""
    folder = tmp_path_factory.mktemp("life")
    with start(folder / "home") as service:

        def train(job, *overrides):
            job = service.client.wait(service.client.submit(job, overrides)["id"])
            assert job["state"] == "succeeded", job["error"]
            return job["result"]

        good = train(topics_job)
        keys = {"name": "topics", "task": "classify"}
        small = ["model.units=16", "model.embedding=16", "training.epochs=20"]
        bad = train(keys | {"data": changed(topics_job, folder, with_shuffled_labels)}, *small)
        served_after_bad = answer_of(service, "")
        warm = ["training.warm_start=topics", "training.epochs=8", "training.learning_rate=0.02"]
        grown = train(keys | {"data": changed(topics_job, folder, with_a_new_topic)}, *warm)
        yield service, good, bad, grown, served_after_bad


class Probabilities(tuple):
    """Equal to rounding, as the server compiles a model once it has been asked."""

    def __eq__(self, other):
        return tuple(self) == pytest.approx(tuple(other), abs=1e-6)

    def __ne__(self, other):
        return not self == other


def answer_of(service, route):
    (answer,) = service.predict(f"topics{route}", ["my dog"])
    return Probabilities(answer["probabilities"])


def test_a_clearly_worse_version_is_registered_but_not_live(life):
    service, good, bad, _, served = life
    assert (good["live"], bad["version"], bad["live"]) == (True, 2, False)
    assert "run `recurra promote topics 2`" in bad["warnings"][-1]
    assert served == answer_of(service, "/versions/1") != answer_of(service, "/versions/2")
    assert not (service.home / "models/topics/2").exists()  # Where stock TF Serving would take it.

    # Its own validation rows have the same fault, so only the live version's can show it.
    worse = {score["rows"]: score for score in bad["comparison"]["scores"] if score["is_worse"]}
    assert worse["earlier"]["live"] == 1
    for model in ("new", "live"):
        logged = service.curve(bad["run_id"], f"versus_live/earlier_accuracy_{model}")
        assert logged == [(0, worse["earlier"][model])]


def test_a_warm_start_keeps_what_was_learnt_and_grows(life):
    service, good, _, grown, _ = life
    assert (grown["version"], grown["live"]) == (3, True)
    answers = service.predict("topics", ["the old bus", "my dog", "a saw is here"])
    assert [answer["label"] for answer in answers] == ["cars", "pets", "tools"]
    assert max(answers[0]["probabilities"]) == answers[0]["probabilities"][3]

    def first_accuracy(result):
        return service.curve(result["run_id"], "train_accuracy")[0][1]

    assert first_accuracy(grown) > 0.8 > 0.6 > first_accuracy(good)
    parameters = service.mlflow("runs/get", run_id=grown["run_id"])["run"]["data"]["params"]
    assert {"key": "training.warm_start", "value": "topics/1"} in parameters
    assert {"key": "model.units", "value": "16"} in parameters


def test_a_warm_start_is_resumed_though_its_origin_and_its_run_are_deleted(service, topics_job):
    service.client.wait(service.client.submit(topics_job, ["name=origin"])["id"])
    warm = [
        "name=heir",
        "training.warm_start=origin",
        "training.epochs=400",
        "training.patience=400",
    ]
    job_id = service.client.submit(topics_job, warm)["id"]
    run_id = service.wait_for(job_id, lambda job: job["mlflow_url"])["progress"]["run_id"]
    service.http.post(
        f"{service.urls['mlflow']}/api/2.0/mlflow/runs/delete", json={"run_id": run_id}
    )
    assert "was deleted in MLflow" in service.client.wait(job_id)["error"]
    service.report("delete", "origin")

    result = service.report("resume", job_id, "--wait")["result"]
    assert len(service.curve(result["run_id"], "train_loss")) == 400


def test_a_warm_start_refuses_another_shape(life, topics_job):
    service = life[0]
    overrides = ["training.warm_start=topics/1", "model.units=32"]
    job = service.client.wait(service.client.submit(topics_job, overrides)["id"])
    assert job["exit_status"] == 2
    assert "topics/1 has model.units: 16, but this job has 32" in job["error"]


def test_promote_delete_and_prune(life, monkeypatch):
    service = life[0]
    monkeypatch.setenv("RECURRA_HOME", str(service.home))
    answers = {n: answer_of(service, f"/versions/{n}") for n in (1, 2, 3)}

    def states():
        return {v["version"]: (v["live"], v["labels"]) for v in service.report("models", "topics")}

    assert service.report("promote", "topics", 2)["previous_version"] == 3
    service.report("promote", "topics", 1, "--label", "stable")
    assert states() == {3: (False, []), 2: (True, []), 1: (False, ["stable"])}
    assert service.aliases("topics") == {"live": 2, "stable": 1}
    assert (answer_of(service, ""), answer_of(service, "/labels/stable")) == (
        answers[2],
        answers[1],
    )
    assert (library.load("topics").version, library.load("topics", "stable").version) == (2, 1)

    for version, reason in [(2, "is live"), (1, "is labelled stable")]:
        refused = service.run("delete", "topics", version)
        assert (refused.returncode, reason in refused.stderr) == (2, True)

    # The failed job may yet be resumed, so it keeps its two uploads. The others are spent.
    assert len(service.report("prune", "--dry-run")["removed"]) == 2
    assert len(list(service.home.glob("uploads/*"))) == 4
    service.report("prune", "--days=0", "--keep=0")
    assert list(states()) == [2, 1]
    assert service.registered("topics") == [1, 2]
    assert not [*service.home.glob("uploads/*"), *service.home.glob("jobs/[!.]*")]
    assert len(list(service.home.glob("mlflow/artifacts/topics/*/artifacts/model"))) == 2

    assert service.report("delete", "topics", 2, "--force")["live_version"] == 1
    assert (answer_of(service, ""), service.aliases("topics")["live"]) == (answers[1], 1)
    service.report("delete", "topics")
    assert (service.report("models"), service.registered("topics")) == ([], [])
    assert not list(service.home.glob("lineage/*"))
    assert service.statuses("topics") == ["FINISHED"] * 3
