"""`recurra train` on two machines, which are network namespaces that reach only each other."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
from exports import weights_in

from recurra.errors import InputError
from recurra.pipeline.cluster import Cluster
from recurra.pipeline.home import Home
from recurra.pipeline.tracking.store import Store

ADDRESSES = ["10.7.0.1", "10.7.0.2"]
# Both runs cut a batch into the same parts, and so draw the same dropout.
SETTINGS = [f"--set=training.{s}" for s in ("epochs=30", "learning_rate=0.003", "micro_batches=2")]


def config(cluster, role="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})


@pytest.fixture
def train_on(tmp_path, until):
    """Starts the command on a machine, which has a home of its own."""
    if not shutil.which("ip") or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("It needs `ip`, and the right to make a network namespace.")

    def spawn(*command, **options):
        process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
        stack.callback(process.kill)
        return process

    def inside(machine):
        return ["nsenter", "--net", "--target", str(holders[machine].pid)]

    def train(machine, *arguments):
        members = {"worker": [f"{address}:2222" for address in ADDRESSES]}
        own = {"TF_CONFIG": config(members, index=machine), "RECURRA_HOME": f"home{machine}"}
        command = [*inside(machine), Path(sys.executable).with_name("recurra"), "train", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return spawn(*command, *arguments, env=os.environ | own, cwd=tmp_path, **pipes)

    with ExitStack() as stack:
        holders = [spawn("unshare", "--net", "sleep", "infinity") for _ in ADDRESSES]
        until(lambda: all(psutil.Process(each.pid).name() == "sleep" for each in holders))
        cable = f"link add eth0 type veth peer name eth0 netns {holders[1].pid}\n"
        for machine, address in enumerate(ADDRESSES):
            steps = f"address add {address}/24 dev eth0\nlink set eth0 up\nlink set lo up\n"
            script = steps if machine else cable + steps
            subprocess.run(
                [*inside(machine), "ip", "-batch", "-"], input=script.encode(), check=True
            )
        yield train


def ends(*processes):
    return [(*each.communicate(timeout=600), each.returncode) for each in processes]


def test_two_workers_outlive_a_kill_and_learn_what_one_does(
    train_on, recurra, topics_job, home, tmp_path, until
):
    chief, other = (train_on(machine, topics_job, *SETTINGS) for machine in (0, 1))
    until(lambda: chief.poll() or list(tmp_path.glob("home0/jobs/*/scratch/checkpoint.npz")))
    for process in psutil.Process(other.pid).children(recursive=True):
        process.kill()
    (output, log, status), _ = ends(chief, other)
    assert (output, status) == ("", 1)
    assert "Another worker has stopped" in log

    first, second = ends(*(train_on(machine, topics_job, *SETTINGS) for machine in (0, 1)))
    assert (first[2], second[2], second[0]) == (0, 0, ""), first[1] + second[1]
    assert "Going on from the last checkpoint" in first[1]
    assert not (tmp_path / "home1").exists()
    (run,) = Store(Home(tmp_path / "home0")).runs("topics", {})
    assert (run.info.status, run.data.params["devices.workers"]) == ("FINISHED", "2")
    assert run.data.params["devices.strategy"] == "MultiWorkerMirroredStrategy"

    alone = recurra("train", topics_job, *SETTINGS, "--json")
    together, alone = json.loads(first[0]), json.loads(alone.stdout)
    assert together["metrics"] == pytest.approx(alone["metrics"], abs=1e-3)
    assert together["metrics"]["test_accuracy"] > 0.9
    for got, wanted in zip(weights_in(tmp_path / "home0"), weights_in(home), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-3)


def test_workers_with_different_data_all_refuse(train_on, topics_job):
    chief, other = train_on(0, topics_job), train_on(1, topics_job, "--set=data.test=")
    for _, log, status in ends(chief, other):
        assert (status, "differ in their data" in " ".join(log.split())) == (2, True), log


@pytest.mark.parametrize(
    ("text", "is_chief"),
    [
        (config({"worker": ["a:1", "b:1"]}), True),
        (config({"worker": ["a:1", "b:1"]}, index=1), False),
        (config({"chief": ["c:1"], "worker": ["a:1"]}), False),
        (config({"chief": ["c:1"], "worker": ["a:1"]}, "chief"), True),
        (config({"worker": ["a:1"]}), None),
        ("", None),
    ],
)
def test_the_chief_is_the_one_that_tensorflow_chooses(text, is_chief, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    assert getattr(Cluster.current(), "is_chief", None) == is_chief


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'cluster': {}}", "TF_CONFIG: Invalid JSON"),
        (config({"worker": ["a:1", "b:1"]}, index=2), "has no worker 2"),
        (config({"worker": ["a:1", "a:1"]}), "twice"),
        (config({"worker": ["a", "b"]}), "TF_CONFIG.cluster.worker.0"),
        (config({"worker": ["a:1"], "ps": ["b:1"]}), "TF_CONFIG.cluster.ps: .*'chief' or 'worker'"),
    ],
)
def test_a_wrong_cluster_is_explained(text, message, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(InputError, match=message):
        Cluster.current()
