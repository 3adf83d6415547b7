"""From a frame with static columns to a model, and then new data against it."""

import csv
import gc
import json
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import polars as pl
import pytest

import recurra as library
from recurra.pipeline.tracking.pyfunc import write_model_file


def customers(rows, seed, words=("late", "broken", "fine", "thanks")):
    """The label follows the plan where the age is high, and otherwise the first word."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "text": [" ".join(rng.choice(words, 6)) for _ in range(rows)],
            "age": rng.choice([20.0, 70.0], rows) + rng.normal(size=rows),
            "plan": rng.choice(["free", "pro"], rows),
        }
    )
    is_late = frame.text.str.startswith("late")
    frame["label"] = np.where(np.where(frame.age > 45, frame.plan == "pro", is_late), "=1+1", "no")
    return frame


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    data = {"input": "text", "static": ["age", "plan"], "target": "label"}
    data |= {"train": pl.DataFrame(customers(900, 0).to_dict("list")), "test": customers(200, 1)}
    job = {"name": "m", "task": "classify", "data": data, "training": {"learning_rate": 0.02}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECURRA_HOME", str(home))
        return home, library.train(job | {"model": {"units": 16, "bidirectional": False}})


@pytest.fixture(autouse=True)
def _in_that_home(trained, home, monkeypatch):
    monkeypatch.setenv("RECURRA_HOME", str(trained[0]))


@pytest.fixture
def file(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "new.csv", index=False)
        return tmp_path / "new.csv"

    return save


def test_static_columns_reach_the_model_by_every_path(trained):
    assert trained[1]["metrics"]["test_accuracy"] > 0.97
    model, frame = library.load("m"), customers(20, 2)
    instances = frame.drop(columns="label").to_dict("records")
    write_model_file(Path(trained[1]["export_path"]))
    pyfunc = mlflow.pyfunc.load_model(trained[1]["export_path"])
    for answers in (
        model.predict(instances),
        model.predict(instances, "step"),
        model.predict(frame),
        pyfunc.predict(frame.rename(columns=str.title)).to_dict("records"),
    ):
        assert [answer["label"] for answer in answers] == frame.label.tolist()


def test_garbage_is_collected_while_a_caller_works_through_answers():
    answers = library.load("m").predict_each(customers(20, 2))
    assert next(answers)["line"]
    assert gc.isenabled()


def test_evaluate_gives_the_test_score_again(recurra, trained, file):
    done = json.loads(recurra("evaluate", "m", file(customers(200, 1)), "--json").stdout)
    assert done["metrics"]["accuracy"] == trained[1]["metrics"]["test_accuracy"]
    assert (done["records"], done["warnings"]) == (200, [])


def test_predict_uses_the_edited_schema_and_writes_no_formula(recurra, trained, file, tmp_path):
    schema = trained[0] / "models/m/1/assets.extra/schema.pbtxt"
    original = schema.read_text()
    frame = pd.DataFrame({"text": ["late"] * 3, "age": [20, 130, 20], "plan": ["pro"] * 2 + ["x"]})
    schema.write_text(original.replace('name: "age"', 'name: "age" float_domain { max: 120 }'))
    done = recurra("predict", "m", file(frame), "--output", tmp_path / "out.csv")
    strict = recurra("predict", "m", file(frame), "--strict")
    schema.write_text(original)
    assert (done.returncode, strict.returncode) == (0, 2)
    for finding in ("new.csv, line 3: 'age' departs", "new.csv, line 4: 'plan' departs"):
        assert finding in done.stderr
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as answers:
        assert [row["label"] for row in csv.DictReader(answers)][1] == "'=1+1"


def test_drift_has_an_exit_status(recurra, file):
    same = recurra("validate", "--against", "m", file(customers(200, 3).drop(columns="label")))
    assert same.returncode == 0, same.stdout + same.stderr
    older = customers(200, 3).assign(age=lambda frame: frame.age + 20)
    moved = recurra("validate", "--against", "m/1", file(older), "--json")
    (finding,) = json.loads(moved.stdout)["findings"]
    assert (moved.returncode, "'age' is distributed unlike" in finding) == (3, True)


def test_init_and_validate_write_nothing_beside_the_data(recurra, write, tmp_path):
    for split, seed in (("train", 0), ("test", 0)):
        write(f"data/{split}.csv", customers(60, seed)[["text", "label"]].to_csv(index=False))
    assert recurra("init", tmp_path / "data", "-o", tmp_path / "job.yaml").returncode == 0
    done = json.loads(recurra("validate", tmp_path / "job.yaml", "--json").stdout)
    assert done["records"] == {"train": 54, "validation": 6, "test": 60}
    assert "is a duplicate of training's" in done["findings"][0]
    assert "is a duplicate of training" in Path(done["report"]).read_text()
    assert len(list((tmp_path / "data").iterdir())) == 2


def test_arrays_of_more_rows_than_a_shard_holds_train_and_leave_a_cache(recurra, trained):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 20_000)
    arrays = rng.normal(size=(40_000, 4, 2)) + 2 * labels[:, None, None], labels
    job = {"name": "big", "task": "classify", "data": {"train": arrays}, "model": {"units": 8}}
    result = library.train(job | {"training": {"epochs": 1}})
    assert result["metrics"]["validation_accuracy"] > 0.98
    assert list(trained[0].glob("cache/*/*/0.steps"))
    assert recurra("prune", "--days", "0").returncode == 0
    assert not list(trained[0].glob("cache/*"))


def test_a_job_may_list_static_columns_as_input(recurra, write, file):
    data = {
        "train": str(file(customers(200, 3))),
        "input": ["text", "age", "plan"],
        "target": "label",
    }
    job = {"name": "m", "task": "classify", "data": data}
    done = recurra("validate", "--against", "m", write("job.yaml", json.dumps(job)))
    assert done.returncode == 0, done.stdout + done.stderr


def test_predict_answers_each_of_more_rows_than_a_part_holds(recurra, file, tmp_path):
    few = customers(50, 4).drop(columns="label")
    labels = [answer["label"] for answer in library.load("m").predict(few.to_dict("records"))] * 700
    path, output = file(pd.concat([few] * 700)), tmp_path / "out.csv"
    (scratch := tmp_path / "scratch").mkdir()
    done = recurra("predict", "m", path, "-o", output, "--json", environment={"TMPDIR": scratch})
    answers = json.loads(done.stdout)["predictions"]
    assert [(each["line"], each["label"]) for each in answers] == list(enumerate(labels, start=2))
    written = pd.read_csv(output)
    assert written.label.str.lstrip("'").tolist() == labels
    assert json.loads(written.probabilities[34_999]) == answers[-1]["probabilities"]
    assert not list(scratch.iterdir())

    before = output.read_bytes()
    assert recurra("predict", "m", file(few[["text"]]), "-o", output).returncode == 2
    assert output.read_bytes() == before
