"""Several jobs at once, their limits, and a loss that overflows."""

import pytest

from recurra.errors import InputError
from recurra.pipeline.gpus import usable_gpus
from recurra.pipeline.service.shares import shares_of
from recurra.serving.repository import Repository


@pytest.mark.parametrize(
    ("cores", "jobs", "shares"),
    [
        ([0, 1, 2, 3], 1, [[0, 1, 2, 3]]),
        ([2, 3, 4, 5, 6], 2, [[2, 3], [4, 5]]),
        ([0, 1], 3, [[0], [1], [0]]),
    ],
)
def test_jobs_get_equal_shares_of_the_cores(cores, jobs, shares):
    assert shares_of(cores, [], jobs) == [(share, []) for share in shares]


def test_no_two_jobs_share_a_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,GPU-ab, 6,7,0")
    assert [share.gpus for share in shares_of([0], usable_gpus(), 2)] == [
        ["4", "GPU-ab"],
        ["6", "7"],
    ]
    with pytest.raises(InputError, match="--jobs 6 needs a GPU for each job"):
        shares_of([0], usable_gpus(), 6)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert usable_gpus() == []


def test_two_jobs_of_one_name_finish_together_as_two_versions(start, home, topics_job):
    with start(home, "--jobs", 2, environment={"CUDA_VISIBLE_DEVICES": "2,5"}) as service:
        with Repository(home / "models").lock("topics"):
            ids = [service.client.submit(topics_job)["id"] for _ in range(3)]
            for job_id in ids[:2]:
                service.wait_for_log(job_id, "Registering")
            assert service.client.job(ids[2])["state"] == "queued"
            service.client.cancel(ids[2])
            first, second = (set(p.cpu_affinity()) for p in service.training_processes())
            gpus = [p.environ()["CUDA_VISIBLE_DEVICES"] for p in service.training_processes()]
            assert sorted(gpus) == ["2", "5"]
            assert first.isdisjoint(second) or len(service.part("worker").cpu_affinity()) == 1
        results = [service.client.wait(job_id)["result"] for job_id in ids[:2]]

        assert (
            sorted(result["version"] for result in results)
            == service.registered("topics")
            == [1, 2]
        )
        assert service.aliases("topics") == {"live": 2}


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("--max-job-minutes=0.01", "ran past the service's limit of 0.01 minutes"),
        ("--max-job-memory=0.2", "over the service's limit of 0.2 GB"),
    ],
)
def test_a_job_past_a_limit_fails(start, home, topics_job, limit, message):
    with start(home, limit) as service:
        job = service.client.wait(service.client.submit(topics_job)["id"])
        assert (job["state"], message in job["error"]) == ("failed", True)
        assert service.training_processes() == []


def test_an_overflow_keeps_a_checkpoint_that_a_lower_rate_can_go_on_from(service, topics_job):
    # Decay flips and grows the weights once the warming rate passes 2 / weight_decay.
    wild = [
        "name=wild",
        "training.epochs=400",
        "training.weight_decay=2000",
        "training.patience=400",
    ]
    failed = service.client.wait(service.client.submit(topics_job, wild)["id"])
    assert (failed["state"], failed["exit_status"]) == ("failed", 2)
    assert "Lower training.learning_rate" in failed["error"]
    assert f"recurra resume {failed['id']} --set" in failed["error"]
    assert service.statuses("wild") == ["FAILED"]
    assert (
        "cannot change 'model.units'"
        in service.run("resume", failed["id"], "--set=model.units=3").stderr
    )

    resumed = service.report("resume", failed["id"], "--set=training.weight_decay=0", "--wait")
    assert resumed["result"]["metrics"]["test_accuracy"] == 1
    assert "Went on from the checkpoint" in service.log(failed["id"])
    (run,) = service.runs("wild")
    tags = {tag["key"]: tag["value"] for tag in run["data"]["tags"]}
    assert (tags["resumed_with.training.weight_decay"], "error" in tags) == ("0.0", False)
