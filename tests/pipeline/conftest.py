"""The real command, in real processes."""

import csv
import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

COMMAND = str(Path(sys.executable).with_name("recurra"))
FREE_PORTS = ["--port", "0", "--mlflow-port", "0", "--rest-port", "0"]
TOPICS = {"fruit": ["apple", "pear", "plum"], "pets": ["cat", "dog"], "tools": ["saw", "drill"]}


def run_command(*arguments, environment=None):
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        timeout=900,
    )


class Service:
    def __init__(self, home, arguments, environment):
        self.home = home
        self.environment = {"RECURRA_HOME": str(home)} | environment
        self.process = subprocess.Popen(
            [COMMAND, *map(str, arguments), "--json"],
            env=os.environ | self.environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        lines = []
        for line in self.process.stdout:
            lines.append(line)
            if line == "}\n":
                break
        self.urls = json.loads("".join(lines))
        self.environment["RECURRA_URL"] = self.urls.get("jobs", "")
        self.http = httpx.Client(trust_env=False, timeout=120)

    def run(self, *arguments):
        return run_command(*arguments, environment=self.environment)

    def report(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def predict(self, name, instances):
        url = f"{self.urls['models']}/v1/models/{name}:predict"
        return (
            self.http.post(url, json={"instances": instances})
            .raise_for_status()
            .json()["predictions"]
        )

    def mlflow(self, route, **parameters):
        url = f"{self.urls['mlflow']}/api/2.0/mlflow/{route}"
        return self.http.get(url, params=parameters).raise_for_status().json()

    def wait_for(self, job_id, condition):
        for _ in range(1500):
            if condition(job := self.http.get(f"{self.urls['jobs']}/v1/jobs/{job_id}").json()):
                return job
            time.sleep(0.2)
        raise TimeoutError(job)

    def stop(self, ending=signal.SIGINT, grace_seconds=0):
        """Returns the processes that it left behind."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(ending)
        self.process.communicate(timeout=60)
        _, alive = psutil.wait_procs(family, grace_seconds)
        return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def started(home, *arguments, environment=None):
    service = Service(home, arguments or ["up", *FREE_PORTS], environment or {})
    try:
        yield service
    finally:
        service.http.close()
        if service.process.poll() is None:
            service.stop()


@pytest.fixture
def recurra():
    return run_command


@pytest.fixture
def start():
    return started


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("allowed")


@pytest.fixture(scope="session")
def service(tmp_path_factory, data_folder):
    with started(
        tmp_path_factory.mktemp("home"), "up", *FREE_PORTS, "--data-dir", data_folder
    ) as up:
        yield up


@pytest.fixture(scope="session")
def topics_job(tmp_path_factory):
    """A job on sentences in which one word gives the topic away."""
    folder, rng = tmp_path_factory.mktemp("topics"), random.Random(0)
    for name, count in [("train", 300), ("test", 60)]:
        with (folder / f"{name}.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["text", "topic"])
            for topic in list(TOPICS) * (count // len(TOPICS)):
                words = rng.choices(["the", "my", "old", "is", "here"], k=rng.randint(2, 6))
                words.insert(rng.randrange(len(words)), rng.choice(TOPICS[topic]))
                table.writerow([" ".join(words), topic])
    (folder / "job.yaml").write_text(
        "name: topics\ntask: classify\n"
        "data: {train: train.csv, test: test.csv, input: text, target: topic}\n"
        "model: {units: 16, embedding: 16}\ntraining: {epochs: 20, learning_rate: 0.02}\n"
    )
    return folder / "job.yaml"
