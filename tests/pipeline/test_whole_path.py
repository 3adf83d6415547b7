"""From a job file to a REST answer, through the service."""

import csv
import json
import shutil
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import sync_playwright

import recurra as library


@pytest.fixture(scope="module")
def finished(service, topics_job):
    return service.report("submit", topics_job, "--wait")


def test_a_submitted_job_is_served_without_a_restart(service, finished):
    assert finished["state"] == "succeeded"
    assert finished["result"]["metrics"]["test_accuracy"] == 1
    answers = service.predict("topics", ["My old DOG is here", "the saw", "an unheard-of plum", ""])
    assert [answer["label"] for answer in answers[:3]] == ["pets", "tools", "fruit"]
    assert [np.argmax(answer["probabilities"]) for answer in answers[:3]] == [1, 2, 0]
    assert sum(answers[3]["probabilities"]) == pytest.approx(1)


def test_jobs_lists_it(service, finished):
    assert finished in service.report("jobs")
    assert f"{finished['id']}  topics" in service.run("jobs").stdout


def test_the_run_holds_what_is_needed_to_trust_and_repeat_it(service, finished):
    result = finished["result"]
    run_id = result["run_id"]
    run = service.mlflow("runs/get", run_id=run_id)["run"]
    parameters, metrics = (
        {e["key"]: e["value"] for e in run["data"][k]} for k in ("params", "metrics")
    )
    assert run["info"]["status"] == "FINISHED"
    assert {"data.sha256", "version.tensorflow", "version.keras"} <= set(parameters)
    assert metrics["test_accuracy"] == 1
    assert metrics["best_validation_loss"] == result["metrics"]["validation_loss"]
    curve = service.mlflow("metrics/get-history", run_id=run_id, metric_key="train_loss")["metrics"]
    assert [point["step"] for point in curve] == list(range(1, result["epochs"] + 1))

    def artifact(path):
        url = f"{service.urls['mlflow']}/get-artifact"
        return (
            service.http.get(url, params={"run_id": run_id, "path": path})
            .raise_for_status()
            .content
        )

    resolved = yaml.safe_load(artifact("job.yaml"))
    assert (resolved["data"]["tokens"], resolved["training"]["batch_size"]) == ("word", 32)
    assert artifact("evaluation/test_confusion_matrix.png").startswith(b"\x89PNG")
    assert b"270 train, 30 validation, 60 test" in artifact("data/report.html")
    assert b'value: "fruit"' in artifact("data/schema.pbtxt")
    published = service.home / "models" / "topics" / "1"
    assert artifact("model/saved_model.pb") == (published / "saved_model.pb").read_bytes()
    assert (
        service.mlflow("model-versions/get", name="topics", version=1)["model_version"]["run_id"]
        == run_id
    )


def test_the_run_names_its_data_and_has_system_metrics(service, finished):
    run = service.mlflow("runs/get", run_id=finished["result"]["run_id"])["run"]
    inputs = {
        entry["tags"][0]["value"]: (entry["dataset"]["name"], entry["dataset"]["profile"])
        for entry in run["inputs"]["dataset_inputs"]
    }
    assert inputs == {
        "train": ("train.csv", '{"num_rows": 270}'),
        "validation": ("train.csv (validation)", '{"num_rows": 30}'),
        "test": ("test.csv", '{"num_rows": 60}'),
    }
    memory = service.curve(run["info"]["run_id"], "system/job_memory_usage_megabytes")
    assert 100 < memory[0][1] < 10_000


def test_every_line_of_the_log_carries_the_jobs_id(service, finished):
    lines = service.run("logs", finished["id"]).stdout.splitlines()
    assert {line.split()[1] for line in lines} == {f"job={finished['id']}"}
    assert sum("Epoch " in line for line in lines) == finished["result"]["epochs"]
    assert lines[-1].endswith("Succeeded, with version 1 of topics.")
    assert lines[-1] in (service.home / "logs" / "worker.log").read_text()


def test_a_person_can_follow_the_link_through_the_run(finished, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed.")
    flags = ["--disable-quic", "--no-proxy-server", "--disable-background-networking"]
    elsewhere = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 1700, "height": 1200})
        page.set_default_timeout(90_000)
        page.route(
            lambda url: urlsplit(url).hostname != "127.0.0.1",
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )

        def see(name, locator):
            locator.first.wait_for()
            page.screenshot(path=tmp_path / f"{name}.png")

        page.goto(finished["mlflow_url"])
        see("overview", page.get_by_role("heading", name="topics v1"))
        see("inputs", page.get_by_text("train.csv"))
        page.get_by_role("tab", name="Model metrics").click()
        page.get_by_placeholder("Search metric charts").fill("^train_loss")
        see("curve", page.locator(".scatterlayer .js-line"))
        page.get_by_role("tab", name="System metrics").click()
        page.get_by_placeholder("Search metric charts").fill("")
        see("system", page.get_by_text("cpu_utilization_percentage"))
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("data", exact=True).click()
        page.get_by_text("report.html", exact=True).click()
        see("report", page.frame_locator("iframe").get_by_text("Data report: topics"))
        page.get_by_text("evaluation", exact=True).click()
        page.get_by_text("test_confusion_matrix.png", exact=True).click()
        see("picture", page.locator("img[src^='blob:'], img[src^='data:image/png']"))
    assert elsewhere == []


def test_mlflow_loads_the_live_model_and_runs_it_on_raw_input(service, finished, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{service.home}/mlflow/mlflow.sqlite")
    model = mlflow.pyfunc.load_model("models:/topics@live")
    texts, topics = ["My old DOG is here", "the saw"], ["pets", "tools"]
    assert [answer["label"] for answer in model.predict(texts)] == topics
    frame = pd.DataFrame({"id": [7, 8], "Text": texts}, index=[3, 5])
    assert model.predict(frame)["label"].to_dict() == {3: "pets", 5: "tools"}


def test_predict_and_load_answer_as_the_server_does(service, finished, write, monkeypatch):
    texts = ["the pear is old", "a cat"]
    served = [
        answer | {"probabilities": pytest.approx(answer["probabilities"], abs=1e-6)}
        for answer in service.predict("topics", texts)
    ]
    file = write("new.csv", "\n".join(["Body", *texts]))

    answer = service.report("predict", "topics", file, "--set", "data.input=body")
    assert answer["classes"] == ["fruit", "pets", "tools"]
    assert answer["predictions"] == [
        {"file": "new.csv", "line": line} | row for line, row in enumerate(served, start=2)
    ]
    monkeypatch.setenv("RECURRA_HOME", str(service.home))
    model = library.load("topics", "1")
    assert model.predict(texts) == served
    with pytest.raises(library.InputError, match="takes a list"):
        model.predict(texts[0])

    refused = service.run("predict", "topics", file)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "no column 'text'" in refused.stderr


def test_training_again_with_the_seed_gives_the_same_model_as_version_two(
    service, finished, topics_job, monkeypatch
):
    monkeypatch.setenv("RECURRA_HOME", str(service.home))
    again = library.train(topics_job)
    assert again["version"] == 2
    assert again["metrics"] == finished["result"]["metrics"]
    assert sorted(path.name for path in topics_job.parent.iterdir()) == [
        "job.yaml",
        "test.csv",
        "train.csv",
    ]


def test_numbers_of_unequal_length_go_from_train_to_serve(recurra, start, home, write):
    rng = np.random.default_rng(0)

    def wave(label):
        t = np.arange(rng.integers(60, 200))
        period = {"slow": 50, "fast": 12}[label]
        return np.stack(
            [500 + np.sin(2 * np.pi * t / period + rng.uniform(0, 6)), rng.normal(size=len(t))], 1
        )

    cases = [
        ":".join([*(",".join(map(str, channel)) for channel in wave(label).T), label])
        for label in ["slow", "fast"] * 40
    ]
    write("waves.ts", "\n".join(["@classLabel true slow fast", "@data", *cases]))
    job = write(
        "job.json", json.dumps({"name": "waves", "task": "classify", "data": {"train": "waves.ts"}})
    )
    settings = ["model.cell=gru", "model.units=8", "model.layers=2", "training.epochs=60"]

    done = recurra("train", job, "--json", *(f"--set={setting}" for setting in settings))

    assert done.returncode == 0, done.stderr
    assert not any(noise in done.stderr for noise in ("XLA", "Warning", "INFO", "tensorflow"))
    assert json.loads(done.stdout)["export_path"] == str(home / "models" / "waves" / "1")
    labels = ["slow", "fast"] * 5
    rows = [wave(label).tolist() for label in labels]
    with start(home, "serve", "--rest-port", "0", "--grpc-port", "0") as server:
        together = server.predict("waves", rows)
        padded = {"values": rows[0] + [[1e6, 1e6]] * 7, "length": len(rows[0])}
        (alone,) = server.predict("waves", [padded])
    assert [answer["label"] for answer in together] == labels
    assert alone["probabilities"] == pytest.approx(together[0]["probabilities"], abs=1e-5)


def test_a_brief_spike_is_found_in_a_long_signal_far_from_zero(write):
    rng = np.random.default_rng(0)

    def record(has_spike):
        signal = 1.7e9 + rng.normal(size=3000).round(1)
        signal[rng.integers(3000)] += 15 * has_spike
        return json.dumps({"signal": signal.tolist(), "spike": has_spike})

    data = {"input": "signal", "target": "spike"}
    for split in ("train", "test"):
        data[split] = write(f"{split}.jsonl", "\n".join(map(record, [True, False] * 40)))
    job = {"name": "spikes", "task": "classify", "data": data}
    assert library.train(job)["metrics"]["test_accuracy"] > 0.9


def served_accuracy(service, write, name, data, instances, labels):
    job = write(
        "job.json", json.dumps({"name": name, "task": "classify", "data": data}, default=str)
    )
    reported = service.report("submit", job, "--wait")["result"]["metrics"]["test_accuracy"]
    answers = [answer["label"] for answer in service.predict(name, instances)]
    assert np.mean(np.equal(answers, labels)) == pytest.approx(reported)
    return reported


# Each bound is a point or two under the target for the mean of three seeds, as this is one.
def test_banking77_by_default(service, shared_data, write):
    folder = shared_data("banking77")
    with (folder / "test.csv").open(newline="", encoding="utf-8") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    data = {"train": folder / "train.csv", "test": folder / "test.csv"}
    data |= {"input": "text", "target": "category"}
    assert served_accuracy(service, write, "banking77", data, texts, labels) > 0.86


def test_japanese_vowels_by_default(service, shared_data, write):
    folder = shared_data("japanese_vowels")
    data = {"train": folder / "JapaneseVowels_TRAIN.ts", "test": folder / "JapaneseVowels_TEST.ts"}
    cases = [line.split(":") for line in data["test"].read_text().split("@data")[1].split()]
    rows = [np.array([c.split(",") for c in case[:-1]], float).T.tolist() for case in cases]
    assert (
        served_accuracy(service, write, "vowels", data, rows, [case[-1] for case in cases]) > 0.95
    )


def test_the_demo_answers_and_ends(recurra):
    done = recurra(
        "demo", "--exit", "--port=0", "--mlflow-port=0", "--rest-port=0", "--grpc-port=0"
    )
    assert done.returncode == 0, done.stderr
    assert "about a 0 that it has not seen, the model answers 0" in done.stdout
    assert "/#/experiments/1/runs/" in done.stdout
    assert "/v1/models/demo-digits:predict -d '" in done.stdout
