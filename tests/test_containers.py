"""What can be checked of the image and of compose.yaml without a Docker engine."""

import json
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import typer.main

from recurra.pipeline.cli import app
from recurra.pipeline.home import Home

ROOT = Path(__file__).resolve().parents[1]
SECRETS = {"RECURRA_TOKEN": "token", "POSTGRES_PASSWORD": "p@ss/w:rd"}
STAGES = {
    name: (parent, lines)
    for parent, name, lines in re.findall(
        r"^FROM (\S+) AS (\S+)$(.*?)(?=^FROM |\Z)",
        (ROOT / "Dockerfile").read_text(),
        re.MULTILINE | re.DOTALL,
    )
}


def instructions(stage):
    """With those that it inherits."""
    parent, lines = STAGES[stage]
    return (instructions(parent) if parent in STAGES else "") + lines


DEFAULT_TARGET = list(STAGES)[-1]
IMAGE = instructions(DEFAULT_TARGET)


@pytest.fixture(scope="module")
def compose():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version"], capture_output=True)
            if version.returncode == 0 and b"version 1." not in version.stdout:
                break
    else:
        pytest.skip("Docker Compose 2 or later is not installed.")

    def config(**variables):
        # Neither a developer's .env nor their shell's secrets may fill in a variable.
        environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        arguments = [*command, "--env-file", os.devnull, "config", "--format", "json"]
        return subprocess.run(
            arguments, cwd=ROOT, env=environment | variables, capture_output=True, text=True
        )

    return config


@pytest.fixture(scope="module")
def services(compose):
    result = compose(**SECRETS)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def addresses(services):
    return {
        name: {port.get("host_ip") for port in service.get("ports", [])}
        for name, service in services.items()
    }


def options_of_up(arguments):
    assert arguments[0] == "up"
    return typer.main.get_command(app).commands["up"].make_context("up", arguments[1:]).params


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_for_a_secret(compose, missing):
    result = compose(**SECRETS | {missing: ""})
    assert result.returncode != 0
    assert missing in result.stderr


def test_only_what_asks_for_the_token_can_leave_loopback(compose, services):
    closed = {"recurra": {"127.0.0.1"}, "tf-serving": {"127.0.0.1"}, "postgres": set()}
    assert addresses(services) == closed
    opened = json.loads(compose(**SECRETS, RECURRA_ADDRESS="0.0.0.0").stdout)["services"]
    assert addresses(opened) == closed | {"recurra": {"0.0.0.0"}}


def test_tf_serving_reads_the_models_at_the_path_where_they_are_written(services):
    models = str(Home(Path(re.search(r"RECURRA_HOME=(\S+)", IMAGE)[1])).models)
    (read,) = services["tf-serving"]["volumes"]
    written = {volume["target"]: volume["source"] for volume in services["recurra"]["volumes"]}
    assert (read["target"], read["source"], read["read_only"]) == (models, written[models], True)
    assert f"--model_config_file={models}/models.config" in services["tf-serving"]["command"]


def test_the_containers_run_as_the_images_user_who_is_not_root(services):
    user = re.search(r"^USER ([1-9]\d*:\d+)$", IMAGE, re.MULTILINE)[1]
    assert services["recurra"]["user"] == services["tf-serving"]["user"] == user


def test_up_takes_composes_command_and_listens_on_its_ports(services, tmp_path):
    command = [
        str(tmp_path) if word == "/data" else word for word in services["recurra"]["command"]
    ]
    options = options_of_up(command)
    ports = {value for name, value in options.items() if name.endswith("port")}
    assert options["host"] == "0.0.0.0"
    assert ports <= {port["target"] for port in services["recurra"]["ports"]}


def test_up_takes_the_images_command_and_listens_on_its_ports():
    options = options_of_up(json.loads(re.search(r"^CMD (.*)", IMAGE, re.MULTILINE)[1]))
    ports = {str(value) for name, value in options.items() if name.endswith("port")}
    assert options["host"] == "0.0.0.0"
    assert ports <= set(re.search(r"^EXPOSE (.*)", IMAGE, re.MULTILINE)[1].split())


@pytest.mark.parametrize(("target", "more"), [(DEFAULT_TARGET, set()), ("gpu", {"gpu"})])
def test_only_the_gpu_target_brings_cuda(target, more):
    (builder,) = re.findall(r"^COPY --from=(\S+)", instructions(target), re.MULTILINE)
    extras = set(",".join(re.findall(r"'\.\[(.*)\]'", instructions(builder))).split(","))
    assert extras == {"media", "tune", "s3"} | more
    # An installer only warns of an extra that does not exist.
    assert extras <= set(re.findall(r'"(\w+)": \[', (ROOT / "setup.py").read_text()))


def test_the_gpu_image_starts_as_the_default_one_does():
    start = re.compile(r"^(?:USER|ENTRYPOINT|CMD|HEALTHCHECK) .*", re.MULTILINE)
    assert start.findall(instructions("gpu")) == start.findall(IMAGE) != []


def test_the_build_context_has_every_folder_that_is_installed():
    folders = json.loads(re.search(r"FOLDERS = (.*)", (ROOT / "setup.py").read_text())[1])
    assert {f"!{name}" for name in folders} <= set((ROOT / ".dockerignore").read_text().split())


@pytest.fixture
def first_fault(monkeypatch):
    monkeypatch.setenv("RECURRA_TOKEN", "token")
    return runpy.run_path(str(ROOT / "container" / "health.py"))["first_fault"]


@pytest.fixture
def port_that_answers():
    """With a status, given the token. With None, the port is ours but refuses connections."""

    def start(status):
        if status is None:
            closed = stack.enter_context(socket.socket())
            closed.bind(("127.0.0.1", 0))
            return closed.getsockname()[1]

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if status == "nonsense":
                    self.wfile.write(b"not HTTP\r\n")
                    return
                is_known = self.headers["Authorization"] == "Bearer token"
                self.send_response(404 if self.path != "/health" else status if is_known else 401)
                self.end_headers()
                self.wfile.write(b"the reason")

        server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return server.server_port

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("jobs", [200, None], ids=["up", "serve"])
def test_the_health_check_passes(first_fault, port_that_answers, jobs):
    assert first_fault(port_that_answers(200), port_that_answers(jobs)) is None


@pytest.mark.parametrize(
    ("models", "jobs", "message"),
    [
        (None, 200, "Nothing listens"),
        (503, 200, "503: the reason"),
        (200, 503, "503: the reason"),
        (200, "nonsense", "does not answer"),
    ],
)
def test_the_health_check_says_what_is_wrong(first_fault, port_that_answers, models, jobs, message):
    assert message in first_fault(port_that_answers(models), port_that_answers(jobs))


@pytest.mark.parametrize(
    ("words", "passes"),
    [
        ("/opt/recurra/bin/recurra worker --jobs 2", True),
        ("-- recurra train up", True),  # As under `docker run --init`.
        ("recurra tune job.yaml", True),
        ("recurra up --data-dir train", False),
        ("recurra serve", False),
        ("some other worker", False),
    ],
)
def test_the_health_check_asks_no_port_of_a_command_that_has_none(
    first_fault, port_that_answers, words, passes
):
    waiting = [sys.executable, "-c", "print(flush=True); open(0).read()", *words.split()]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as main:
        main.stdout.readline()
        fault = first_fault(*[port_that_answers(None)] * 2, main.pid)
    assert (fault is None) == passes


def test_the_health_check_never_shows_the_token(first_fault, port_that_answers, monkeypatch):
    monkeypatch.setenv("RECURRA_TOKEN", "s3cret\n")
    assert first_fault(*[port_that_answers(200)] * 2) == "RECURRA_TOKEN has a line break."
