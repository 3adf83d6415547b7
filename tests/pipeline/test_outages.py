"""MLflow, the database and the disk each fail while a job runs."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

LONGER = ["training.epochs=150", "training.patience=150"]


@pytest.fixture
def mlflow_server(tmp_path, port, until):
    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    @contextmanager
    def running():
        options = [f"--port={port}", "--workers=1", f"--artifacts-destination={tmp_path}/files"]
        options.append(f"--backend-store-uri=sqlite:///{tmp_path}/remote.sqlite")
        command = [sys.executable, "-m", "mlflow", "server", *options]
        quiet = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        with subprocess.Popen(command, env=quiet, cwd=tmp_path) as server:
            try:
                until(answers, seconds=120)
                yield
            finally:
                for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                    process.kill()

    return running


def test_training_goes_on_without_mlflow_and_the_run_catches_up(
    start, home, topics_job, mlflow_server, port, until
):
    remote = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    with start(home, environment=remote) as service:
        with mlflow_server():
            job_id = service.client.submit(topics_job, LONGER)["id"]
            run_id = service.wait_for(job_id, lambda job: job["mlflow_url"])["progress"]["run_id"]
            service.wait_for_log(job_id, "Epoch 1:")
        service.wait_for_log(job_id, "Waiting for MLflow")
        assert "Epoch 150:" in service.log(job_id)

        with mlflow_server():
            job = service.client.wait(job_id)
            assert job["state"] == "succeeded"
            assert any("its run will catch up" in each for each in job["result"]["warnings"])
            assert [step for step, _ in service.curve(run_id, "train_loss")] == [*range(1, 151)]
            assert (service.statuses("topics"), service.aliases("topics")) == (
                ["FINISHED"],
                {"live": 1},
            )
            files = service.mlflow("artifacts/list", run_id=run_id, path="model")["files"]
            assert {"model/MLmodel", "model/saved_model.pb"} <= {file["path"] for file in files}

        promoted = service.report("promote", "topics", 1, "--label", "stable")
        assert "does not answer" in promoted["warnings"][0]
        assert service.run("delete", "topics").returncode == 1
        assert service.report("models")[0]["labels"] == ["stable"]
    assert not (home / "mlflow" / "mlflow.sqlite").exists()


def test_train_says_at_once_that_mlflow_is_not_there(recurra, topics_job, port):
    remote = {"MLFLOW_TRACKING_URI": f"http://me:s3cret@127.0.0.1:{port}"}
    done = recurra("train", topics_job, environment=remote)
    assert done.returncode == 1
    assert f"MLflow does not answer at http://127.0.0.1:{port}. Start it" in done.stderr
    assert "Training" not in done.stderr


def test_a_job_outlives_a_restart_of_postgresql(start, home, topics_job, postgres, until, recurra):
    with start(home, "--database", postgres.url) as service:
        job_id = service.client.submit(topics_job)["id"]
        service.wait_for_log(job_id, "Validating")
        postgres.stop()
        health = service.http.get(f"{service.urls['jobs']}/health")
        assert (health.status_code, health.json()["database"]) == (503, False)
        assert service.http.get(f"{service.urls['jobs']}/v1/jobs").status_code == 503
        service.wait_for_log(job_id, "Succeeded")
        postgres.start()

        assert service.client.wait(job_id)["result"]["version"] == 1
        later = service.client.submit(topics_job, ["training.warm_start=absent"])
        assert "There is no model 'absent'" in service.client.wait(later["id"])["error"]
        assert "keeps its jobs in postgresql://127.0.0.1" in service.run("prune").stderr
    assert not (home / "jobs.sqlite").exists()
    assert not any(b"s3cret" in path.read_bytes() for path in home.rglob("*") if path.is_file())

    wrong = postgres.url.replace("s3cret", "guess")
    done = recurra(
        "up", "--port=0", "--mlflow-port=0", "--rest-port=0", "--grpc-port=0", "--database", wrong
    )
    assert (done.returncode, "guess" in done.stderr) == (1, False)
    assert "password authentication failed" in done.stderr


def test_a_full_disk_fails_the_job_and_harms_no_model(start, home, topics_job, until):
    home.mkdir()
    mount = f'mount -t tmpfs -o size=40m none {home} && exec "$@"'
    wrapper = ["unshare", "--mount", "--map-root-user", "sh", "-c", mount, "sh"]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("This system lets no process mount a small disk of its own.")

    with start(home, wrapper=wrapper) as service:
        service.home = Path(f"/proc/{service.process.pid}/root{home}")
        assert service.client.wait(service.client.submit(topics_job)["id"])["state"] == "succeeded"
        before = {
            p: p.read_bytes() for p in (service.home / "models/topics").rglob("*.*") if p.is_file()
        }
        job_id = service.client.submit(topics_job, LONGER)["id"]
        service.wait_for_log(job_id, "Epoch 1:")
        filler = service.home / "filler"
        with pytest.raises(OSError, match="No space left"):
            filler.write_bytes(bytes(50 << 20))

        failed = service.client.wait(job_id)
        assert (failed["state"], failed["error"][:17]) == ("failed", "The disk is full.")
        assert sorted(service.statuses("topics")) == ["FAILED", "FINISHED"]
        assert {path: path.read_bytes() for path in before} == before
        assert service.predict("topics", ["my dog"])[0]["label"] == "pets"
        assert service.http.get(f"{service.urls['jobs']}/health").json()["disk"] is False

        filler.unlink()
        service.client.resume(job_id)
        assert service.client.wait(job_id)["result"]["version"] == 2
