"""`transduce` jobs, from the command to the REST answer."""

import json
from pathlib import Path

import numpy as np
import pytest

import recurra as library
from recurra.pipeline.job_file import load_job

ROOT = Path(__file__).parents[2]


def copy_input(vectors):
    steps = np.zeros((2 * len(vectors) + 1, 5))
    steps[: len(vectors), :4], steps[len(vectors), 4] = vectors, 1
    return steps.tolist()


VECTORS = np.random.default_rng(0).integers(2, size=(12, 4)).tolist()


@pytest.fixture(scope="module")
def copier(service):
    settings = {
        "data.synthetic_options": "{length: [1, 8], bits: 4}",
        "model": "{cell: ntm, units: 32, cell_options: {memory_size: 32, memory_width: 10}}",
        "training": "{epochs: 6, learning_rate: 0.01}",
    }
    overrides = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    return service.report("submit", ROOT / "examples/copy.yaml", "--wait", *overrides)["result"]


def step(service, *instances, name="copy"):
    url = f"{service.urls['models']}/v1/models/{name}:predict"
    return service.http.post(url, json={"signature_name": "step", "instances": instances})


def test_an_ntm_learns_to_copy_more_than_it_was_trained_on(service, copier):
    assert copier["metrics"]["test_bit_errors"] < 0.1
    long, short, empty = service.predict("copy", [copy_input(VECTORS), copy_input(VECTORS[:2]), []])
    assert (long["outputs"][13:], long["length"]) == (VECTORS, 25)
    assert short["outputs"][3:] == VECTORS[:2]
    assert empty == {"length": 0, "outputs": [], "probabilities": []}


def test_the_run_has_scores_by_length_and_pictures(service, copier):
    def curve(key):
        found = service.mlflow("metrics/get-history", run_id=copier["run_id"], metric_key=key)
        return {point["step"]: point["value"] for point in found["metrics"]}

    errors, costs = curve("bit_errors_by_length"), curve("cost_bits_by_length")
    assert sorted(errors) == sorted(costs) == [1, 2, 4, 6, 8, 12, 16, 20, 32, 48]
    # 48 vectors do not fit in 32 locations.
    assert errors[8] < 0.1 < 10 < errors[48] < costs[48]
    files = service.mlflow("artifacts/list", run_id=copier["run_id"], path="evaluation")["files"]
    assert {Path(file["path"]).name for file in files} == {
        "by_length.csv",
        "by_length.png",
        "example_trained_length.png",
        "example_untrained_length.png",
    }


def test_the_step_signature_carries_the_memory(service, copier):
    steps = copy_input(VECTORS)
    (whole,) = service.predict("copy", [steps])
    state, probabilities = [0], []
    for chunk in [steps[:1], [], steps[1:13], *([one] for one in steps[13:])]:
        stream = {"values": chunk, "length": len(chunk), "state": state}
        ours, newcomer = step(service, stream, steps).json()["predictions"]
        state = ours["state"]
        probabilities += ours["probabilities"]
        np.testing.assert_allclose(newcomer["probabilities"], whole["probabilities"], atol=1e-4)
    np.testing.assert_allclose(probabilities, whole["probabilities"], atol=1e-4)


def test_a_state_that_is_cut_or_foreign_is_refused(service, copier):
    state = step(service, [[0] * 5]).json()["predictions"][0]["state"]
    for wrong in [state[:-1], [*state, 1], [*state[:-1], state[-1] + 1], [None, *state[1:]]]:
        reply = step(service, {"values": [[0] * 5], "state": wrong})
        assert reply.status_code == 400
        assert reply.json()["error"].startswith("state must be [0], to start, or whole")


def test_predict_reads_a_file_for_a_generated_model(service, copier, write):
    file = write("new.jsonl", json.dumps({"input": copy_input([[1, 0, 1, 1], [0, 0, 1, 0]])}))
    assert service.run("predict", "copy", file).stdout.endswith(" 1011 0010\n")


def test_numbers_from_a_padded_npz_file_are_learnt_in_both_directions(service, write, monkeypatch):
    """The target is the next step's input, in other units. So the last step does not count."""
    rng, job = np.random.default_rng(0), write("job.yaml", "")
    for split, longest in [("train", 8), ("test", 12)]:
        x, length = rng.normal(size=(400, longest)), rng.integers(3, longest + 1, 400)
        mask = np.arange(longest) < length[:, None] - 1
        y = np.where(mask, 1000 + 50 * np.roll(x, -1, axis=1), -1)
        np.savez(job.with_name(f"{split}.npz"), x=x, y=y, mask=mask, length=length)
    job.write_text(
        "name: ahead\ntask: transduce\n"
        "data: {train: train.npz, test: test.npz, input: x, target: y}\n"
        "model: {cell: gru, units: 16, bidirectional: true}\n"
        "training: {epochs: 40, learning_rate: 0.02}\n"
    )

    result = service.report("train", job)

    assert result["metrics"]["test_mse"] < 0.01 * 50**2
    (warning,) = result["warnings"]  # The test sequences are longer.
    assert "'(length)' is distributed unlike" in warning
    monkeypatch.setenv("RECURRA_HOME", str(service.home))
    model = library.load("ahead")
    (answer,) = model.predict([[0, 1, -1, 0]])
    np.testing.assert_allclose(answer["outputs"][:3], [[1050], [950], [1000]], atol=10)
    assert [row["length"] for row in model.predict_file(job.with_name("test.npz"))] == list(length)
    assert step(service, [1], name="ahead").status_code == 400


def test_an_ntm_classifies_too(service, topics_job):
    cell = "model={cell: ntm, units: 16, embedding: 16, cell_options: {memory_size: 8}}"
    result = service.report("train", topics_job, "--set", "name=ntm-topics", "--set", cell)
    assert result["metrics"]["test_accuracy"] > 0.9


def test_the_experiments_job_files_are_valid():
    files = list(ROOT.glob("benchmarks/experiments/jobs/*.yaml"))
    assert [load_job(file).name for file in files] == [file.stem for file in files] != []
