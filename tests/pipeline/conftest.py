"""The real command, in real processes."""

import csv
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from recurra import Client, ModelClient

COMMAND = str(Path(sys.executable).with_name("recurra"))
FREE_PORTS = ["--port", "0", "--mlflow-port", "0", "--rest-port", "0", "--grpc-port", "0"]
TOPICS = {"fruit": ["apple", "pear", "plum"], "pets": ["cat", "dog"], "tools": ["saw", "drill"]}


def run_command(*arguments, environment=None):
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        timeout=900,
    )


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never came to pass."
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Service:
    def __init__(self, home, arguments, environment, wrapper):
        self.home = home
        self.environment = {"RECURRA_HOME": str(home)} | environment
        self.process = subprocess.Popen(
            [*wrapper, COMMAND, *map(str, arguments), "--json"],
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
        self.client = Client(self.environment["RECURRA_URL"])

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

    def runs(self, name):
        experiment = self.mlflow("experiments/get-by-name", experiment_name=name)["experiment"]
        search = {"experiment_ids": [experiment["experiment_id"]]}
        url = f"{self.urls['mlflow']}/api/2.0/mlflow/runs/search"
        return self.http.post(url, json=search).raise_for_status().json().get("runs", [])

    def artifacts(self, result):
        listed = self.mlflow("artifacts/list", run_id=result["run_id"], path="evaluation")
        return {file["path"].removeprefix("evaluation/") for file in listed["files"]}

    def statuses(self, name):
        return [run["info"]["status"] for run in self.runs(name)]

    def curve(self, run_id, metric):
        points = self.mlflow("metrics/get-history", run_id=run_id, metric_key=metric)
        return sorted((point["step"], point["value"]) for point in points.get("metrics", []))

    def registered(self, name):
        found = self.mlflow("model-versions/search", filter=f"name = '{name}'")
        return sorted(int(entry["version"]) for entry in found.get("model_versions", []))

    def aliases(self, name):
        model = self.mlflow("registered-models/get", name=name)["registered_model"]
        return {alias["alias"]: int(alias["version"]) for alias in model.get("aliases", [])}

    def wait_for(self, job_id, condition):
        return until(lambda: condition(job := self.client.job(job_id)) and job)

    def log(self, job_id):
        path = self.home / "jobs" / job_id / "log.txt"
        return path.read_text() if path.exists() else ""

    def wait_for_log(self, job_id, text, offset=0):
        until(lambda: text in self.log(job_id)[offset:].rpartition("Starting, on cores")[2])

    def parts(self, name):
        """The processes that write to the log of that name."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if any(f"/logs/{name}" in file.path for file in child.open_files()):
                    yield child

    def part(self, name):
        return next(self.parts(name), None)

    def training_processes(self):
        return [child for worker in self.parts("worker") for child in worker.children()]

    def stop(self, ending=signal.SIGINT, grace_seconds=0):
        """Returns the processes that it left behind."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(ending)
        self.process.communicate(timeout=60)
        _, alive = psutil.wait_procs(family, grace_seconds)
        return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def started(home, *arguments, environment=None, wrapper=()):
    """`arguments` are options of `up`, or else a whole command."""
    is_up = not arguments or str(arguments[0]).startswith("--")
    command = ["up", *FREE_PORTS, *arguments] if is_up else arguments
    service = Service(home, command, environment or {}, wrapper)
    try:
        yield service
    finally:
        service.http.close()
        if service.process.poll() is None:
            service.stop()


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._port = programs, folder, free_port()
        self.url = f"postgresql://recurra:s3cret@127.0.0.1:{self._port}/postgres"
        (folder / "password").write_text("s3cret")
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
        self._run("initdb", "-Urecurra", "-Ascram-sha-256", f"--pwfile={folder}/password", "-N")

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "-o", options, "-l", f"{self._folder}/log")

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def _run(self, program, *arguments):
        subprocess.run(
            [self._programs / program, *arguments, "-D", self._folder / "data"],
            user="nobody" if os.geteuid() == 0 else None,
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )


@pytest.fixture
def postgres():
    on_path = filter(None, [shutil.which("pg_ctl")])
    found = [*Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), *map(Path, on_path)]
    if not found:
        pytest.skip("PostgreSQL is not installed.")
    with tempfile.TemporaryDirectory() as folder:  # Not pytest's, which only its owner may enter.
        server = Postgres(found[0].parent, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture(scope="session")
def recurra():
    return run_command


@pytest.fixture(scope="session")
def start():
    return started


@pytest.fixture(name="until", scope="session")
def until_fixture():
    return until


@pytest.fixture
def port():
    return free_port()


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("allowed")


@pytest.fixture(scope="session")
def service(tmp_path_factory, data_folder):
    with started(tmp_path_factory.mktemp("home"), "--data-dir", data_folder) as up:
        yield up


@pytest.fixture
def trained(service, monkeypatch):
    """Submits a job, and returns its result and a client of its model."""
    monkeypatch.setenv("RECURRA_HOME", str(service.home))

    def train(name, task, data, model=None, **training):
        model = model or {"units": 32, "embedding": 16}
        keys = {"name": name, "task": task, "data": data, "model": model, "training": training}
        job = service.client.wait(service.client.submit(keys)["id"])
        assert job["state"] == "succeeded", job["error"]
        return job["result"], ModelClient(name, url=service.urls["models"])

    return train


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
