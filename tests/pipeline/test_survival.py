"""Whatever is killed, and whenever, a job ends once, with the weights of an undisturbed run."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from exports import weights_in

from recurra.serving.repository import Repository

# Long enough to be caught at it, with dropout so that the random state matters.
LONGER = ["training.epochs=120", "training.patience=120", "model.recurrent_dropout=0.2"]
STAGES = ["Reading the data", "Validating the data", "Epoch 3:", "Exporting", "Registering"]
# Whatever dies takes the job's process with it, so only that one is killed in every stage.
KILLS = {"training process": STAGES, "worker": STAGES[2::2], "whole service": STAGES[::2]}


@pytest.fixture(scope="module")
def undisturbed(start, tmp_path_factory, topics_job):
    with start(tmp_path_factory.mktemp("undisturbed")) as service:
        job = service.client.wait(service.client.submit(topics_job, LONGER)["id"])
        return weights_in(service.home), service.curve(job["result"]["run_id"], "train_loss")


def assert_ended_once(service, undisturbed):
    weights, curve = undisturbed
    (run,) = service.runs("topics")
    assert (run["info"]["status"], run["info"]["run_name"]) == ("FINISHED", "topics v1")
    assert service.registered("topics") == [1]
    assert [path.name for path in service.home.glob("models/topics/*")] == ["1"]
    assert service.curve(run["info"]["run_id"], "train_loss") == curve
    assert len(weights) > 5
    np.testing.assert_equal(weights_in(service.home), weights)
    assert not list(service.home.glob("models/.staging*")) + list(
        service.home.glob("jobs/*/scratch")
    )


def are_gone(processes):
    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(is_gone, processes))


@pytest.mark.parametrize("victim", KILLS)
def test_a_job_outlives_each_kill(victim, start, home, topics_job, undisturbed, until):
    with ExitStack() as services:
        service = services.enter_context(start(home))
        job_id, offset = service.client.submit(topics_job, LONGER)["id"], 0
        for kills, stage in enumerate(KILLS[victim], start=1):
            # Registering takes a moment only. The model's lock keeps the job in it.
            is_brief = stage == "Registering"
            with Repository(home / "models").lock("topics") if is_brief else nullcontext():
                service.wait_for_log(job_id, stage, offset)
                (training,) = service.training_processes()
                doomed = [training, *training.children()]
                if victim == "whole service":
                    top = psutil.Process(service.process.pid)
                    for process in [top, *top.children(recursive=True)]:
                        with suppress(psutil.NoSuchProcess):
                            process.kill()
                else:
                    (service.part("worker") if victim == "worker" else training).kill()
                until(lambda doomed=doomed: are_gone(doomed[:1]), seconds=15)
                offset = len(service.log(job_id))
            until(lambda doomed=doomed: are_gone(doomed), seconds=30)
            if victim == "whole service":
                service.process.communicate()
                service = services.enter_context(start(home))
            if victim == "training process" and kills == 3:
                failed = service.client.wait(job_id)
                assert (failed["state"], failed["exit_status"]) == ("failed", 1)
                assert "each of 3 tries" in failed["error"]
                assert "killed, perhaps for lack of memory" in failed["error"]
                assert service.statuses("topics") == ["FAILED"]
                service.client.resume(job_id)

        assert service.client.wait(job_id)["state"] == "succeeded"
        assert "Went on from the checkpoint" in service.log(job_id)
        assert_ended_once(service, undisturbed)


def test_cancel_and_ctrl_c_stop_a_job_that_then_goes_on(
    start, home, topics_job, undisturbed, until
):
    with start(home) as service:
        job_id = service.client.submit(topics_job, LONGER)["id"]
        waiting = service.client.submit(topics_job)["id"]
        assert service.client.cancel(waiting)["state"] == "cancelled"
        service.wait_for_log(job_id, "Epoch 3:")
        training = service.training_processes()
        assert service.report("cancel", job_id)["state"] == "cancelled"
        until(lambda: are_gone(training), seconds=5)
        until(lambda: service.statuses("topics") == ["KILLED"])

        offset = len(service.log(job_id))
        assert service.report("resume", job_id)["state"] == "queued"
        service.wait_for_log(job_id, "Went on from the checkpoint", offset)
        assert service.stop() == []
        assert service.process.returncode == 0

    with start(home) as service:
        assert service.client.wait(job_id)["state"] == "succeeded"
        assert service.client.job(waiting)["started"] is None
        assert_ended_once(service, undisturbed)

        # As if the worker had died between the job's publishing and its report.
        with sqlite3.connect(home / "jobs.sqlite") as database:
            database.execute("UPDATE recurra_jobs SET state = 'failed' WHERE id = ?", [job_id])
        service.client.resume(job_id)
        assert service.client.wait(job_id)["result"]["version"] == 1
        assert_ended_once(service, undisturbed)


def test_train_goes_on_after_a_kill(recurra, start, home, topics_job, undisturbed, until):
    arguments = ["train", str(topics_job), *(f"--set={setting}" for setting in LONGER)]
    with subprocess.Popen([Path(sys.executable).with_name("recurra"), *arguments]) as command:
        until(lambda: list(home.glob("jobs/*/scratch/checkpoint.npz")))
        (training,) = psutil.Process(command.pid).children()
        training.kill()
        command.send_signal(signal.SIGKILL)

    with start(home) as service:
        until(lambda: service.statuses("topics") == ["KILLED"])
        until(lambda: not list(home.glob("jobs/.open/*")))
        assert recurra(*arguments).returncode == 0
        assert_ended_once(service, undisturbed)
    assert not list(home.glob("jobs/train*"))
