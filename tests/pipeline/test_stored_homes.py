"""What each format's first release stored still opens. `tests/stored/make.py` makes an archive."""

import json
import sqlite3
import tarfile
from pathlib import Path

import keras
import numpy as np
import pytest

import recurra.models  # noqa: F401  Registers the layers.
from recurra.storage import FORMAT

PATHS = {
    "jobs.sqlite": [("recurra_jobs", "job")],
    "mlflow/mlflow.sqlite": [("experiments", "artifact_location"), ("runs", "artifact_uri")],
}


@pytest.fixture(params=range(1, FORMAT + 1))
def expected(request, home):
    with tarfile.open(Path(__file__).parents[1] / f"stored/format-{request.param}.tar.xz") as file:
        file.extractall(home, filter="data")
    expected = json.loads((home / "expected.json").read_text())
    for name, columns in PATHS.items():  # As if it were at its own path.
        with sqlite3.connect(home / name) as database:
            for table, column in columns:
                moved = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                database.execute(moved, [expected["home"], str(home)])
    return expected


def test_saved_layers_give_what_they_gave(expected, home):
    model = keras.saving.load_model(home / "layers.keras")
    np.testing.assert_allclose(model(np.array(expected["x"])), expected["y"], atol=1e-5)


def test_the_job_the_run_the_export_and_the_checkpoint_open(expected, home, start):
    result = expected["result"]
    with start(home) as service:
        assert service.client.job(expected["done"])["result"] == result
        assert len(service.curve(result["run_id"], "train_loss")) == result["epochs"]
        assert "validation_confusion_matrix.png" in service.artifacts(result)
        for text, answer in expected["answers"].items():
            (served,) = service.predict("tickets", [text])
            assert served["probabilities"] == pytest.approx(answer["probabilities"], abs=1e-5)

        service.client.resume(expected["stopped"])
        job = service.client.wait(expected["stopped"])
        assert job["state"] == "succeeded", job["error"]
        assert "Went on from the checkpoint" in service.log(job["id"])
        assert job["result"]["comparison"]["live_version"] == 1
        assert service.statuses("tickets") == ["FINISHED"] * 2
