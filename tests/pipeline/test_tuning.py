import json
import subprocess
import sys
from pathlib import Path

import pytest

from recurra import InputError
from recurra.pipeline.job_file import parse_job

JOB = {"name": "a", "task": "classify", "data": {"train": "a.csv"}}


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"trials": 3}, "name a key to explore"),
        ({"model.unit": [8]}, "Did you mean 'model.units'"),
        ({"model.units": [8, 0]}, "model.units: it should be greater than or equal to 1"),
        ({"model.units": 8}, "give a list of 1 to 100 choices, or a range"),
        ({"model.units": {"low": 9, "high": 8}}, "low must be below high"),
        ({"model.units": {"low": 1.5, "high": 8}}, "valid integer"),
        ({"model.residual": {"low": 0, "high": 1}}, "not a number, so give a list"),
        ({"training.seed": [1, 2]}, "'training.seed' cannot be explored"),
        ({"data.tokens": ["word"], "model.units": [8]}, "Unknown key 'search.data.tokens'"),
        ({"model.units": [8], "metric": "test_accuracy"}, "no 'test_accuracy' to go by"),
    ],
)
def test_a_wrong_space_is_refused_before_any_trial(search, message):
    with pytest.raises(InputError, match=message):
        parse_job(JOB | {"search": search})


def test_a_space_may_be_dotted_or_nested():
    dotted = parse_job(JOB | {"search": {"model.units": [8], "model.residual": [True, False]}})
    nested = parse_job(JOB | {"search": {"model": {"units": [8], "residual": [True, False]}}})
    assert dotted == nested == parse_job(dotted.given_keys())


def test_a_search_prunes_outlives_a_kill_and_registers_only_its_winner(
    service, topics_job, monkeypatch
):
    monkeypatch.setenv("RECURRA_HOME", str(service.home))
    # The seed draws the three that learn first, and they set the bar for pruning.
    rates = [1e30, 0.02, 0.03, 1e-6, 2e-6, 0.01]
    settings = ["name=tuned", f"search={{training.learning_rate: {rates}, metric: loss}}"]
    arguments = ["tune", str(topics_job), *(f"--set={setting}" for setting in settings)]
    command = [Path(sys.executable).with_name("recurra"), *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        assert "Trial 3 of 20\n" in first.stderr
        first.terminate()

    done = service.run(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert "Trial 2 of" not in done.stderr
    assert done.stderr.count("Loading TensorFlow") == 2  # A new process takes the sixth trial.

    trials = {t["values"]["training.learning_rate"]: t for t in result["search"]["trials"]}
    assert len(result["search"]["trials"]) == len(trials) == 6  # Then the space is exhausted.
    assert "loss became" in trials[1e30]["error"]
    assert "pruned" in (trials[1e-6]["state"], trials[2e-6]["state"])
    best = min((t for t in trials.values() if t["state"] == "finished"), key=lambda t: t["score"])
    assert result["search"]["best_values"] == best["values"]
    assert result["metrics"]["validation_loss"] == best["score"]
    assert result["metrics"]["test_accuracy"] == 1

    runs = service.runs("tuned")
    children = [
        r
        for r in runs
        if {"key": "mlflow.parentRunId", "value": result["run_id"]} in r["data"]["tags"]
    ]
    assert (len(runs), len(children)) == (7, 6)
    assert sorted(service.statuses("tuned")) == ["FAILED"] + ["FINISHED"] * 6
    assert not any(
        m["key"].startswith("test") for r in children for m in r["data"].get("metrics", [])
    )
    assert service.registered("tuned") == [1]
