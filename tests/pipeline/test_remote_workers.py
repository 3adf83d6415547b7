"""Two `recurra worker` processes, on the PostgreSQL, MLflow and home of a service with none."""

import shutil
import signal
from contextlib import ExitStack

import psutil


def test_jobs_run_once_each_and_a_dead_workers_job_moves(
    start, recurra, postgres, home, topics_job, write, tmp_path
):
    data = shutil.copytree(topics_job.parent, tmp_path / "data")
    # It fails as it is read, which takes a second. To train each of twenty would take minutes.
    flawed = write("data/flawed.csv", "text,topic\n" + "a cat,pets\n" * 2000 + '"a pear,fruit\n')
    database = {"RECURRA_DATABASE_URL": postgres.url}
    with ExitStack() as stack:
        options = ["--jobs", 0, "--data-dir", data]
        service = stack.enter_context(start(home, *options, environment=database))
        client, shared = service.client, database | {"MLFLOW_TRACKING_URI": service.urls["mlflow"]}

        def has_worker():
            return service.http.get(f"{service.urls['jobs']}/health").json()["worker"]

        for environment, remedy in [
            ({}, "--database"),
            (database, "Set MLFLOW_TRACKING_URI"),
            (shared | {"RECURRA_HOME": str(tmp_path / "other")}, f"models in {home}."),
        ]:
            refused = recurra("worker", environment=environment)
            assert (refused.returncode, remedy in refused.stderr) == (2, True), refused.stderr
        assert not has_worker()
        workers = [stack.enter_context(start(home, "worker", environment=shared)) for _ in "ab"]
        assert has_worker()

        ids = [
            client.submit(data / "job.yaml", [f"data.train={flawed}"], upload=False)["id"]
            for _ in range(20)
        ]
        ended = list(map(client.wait, ids))
        assert all("flawed.csv" in job["error"] for job in ended)
        assert [service.log(job_id).count("Reading the data") for job_id in ids] == [1] * 20
        assert len({job["progress"]["worker"] for job in ended}) == 2

        longer = ["training.epochs=120", "training.patience=120"]
        job_id = client.submit(data / "job.yaml", longer, upload=False)["id"]
        service.wait_for_log(job_id, "Epoch 3:")
        first = client.job(job_id)["progress"]["worker"]
        idle, busy = sorted(workers, key=lambda worker: len(worker.training_processes()))
        top = psutil.Process(busy.process.pid)
        for process in [top, *top.children(recursive=True)]:
            process.kill()

        job = client.wait(job_id)
        assert job["state"] == "succeeded", job["error"]
        assert job["progress"]["worker"] != first
        assert f"The worker {first} has stopped" in service.log(job_id)
        assert "Went on from the checkpoint" in service.log(job_id)
        assert (service.statuses("topics"), service.registered("topics")) == (["FINISHED"], [1])
        assert "test_confusion_matrix.png" in service.artifacts(job["result"])
        assert service.predict("topics", ["my old cat"])[0]["label"] == "pets"

        assert idle.stop(signal.SIGTERM) == []
        assert not has_worker()
