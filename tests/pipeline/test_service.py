"""The job API's guards, and how the service starts and stops."""

import signal
import socket

import grpc
import pytest

import recurra as library

TABLE = "text,label\n" + "one two three,a\n" * 5


def job_on(path):
    data = {"train": str(path), "input": "text", "target": "label"}
    return {"name": "guarded", "task": "classify", "data": data}


def test_a_job_reads_only_uploads_and_the_named_folders(service, data_folder, write):
    outside = write("private.csv", TABLE)
    (data_folder / "link.csv").symlink_to(outside)
    url = f"{service.urls['jobs']}/v1/jobs"
    for path in [
        outside,
        outside.with_name("absent.csv"),
        "../jobs.csv",
        "~/a.csv",
        data_folder / "*.csv",
    ]:
        reply = service.http.post(url, json=job_on(path))
        assert reply.status_code == 400
        assert "outside the service's data folders" in reply.json()["error"]

    (data_folder / "inside.csv").write_text(TABLE)
    job = service.http.post(url, json=job_on(data_folder / "inside.csv")).json()
    ended = library.Client(service.urls["jobs"]).wait(job["id"])
    assert (ended["state"], ended["error"][:23]) == ("failed", "There is a single class")


def test_bad_requests_are_refused_with_the_cause(service):
    as_json, as_file = ({"Content-Type": f"application/{t}"} for t in ("json", "octet-stream"))
    for path, headers, body, status, message in [
        ("jobs", {"Content-Type": "text/plain"}, "{}", 415, "application/json"),
        ("jobs", as_json | {"Origin": "http://other.example"}, "{}", 403, "other sites"),
        ("jobs", as_json, '{"nmae": "a"}', 400, "Did you mean 'name'"),
        ("jobs", as_json, '{"name": "a/b"}', 400, "letters, digits"),
        ("jobs", as_json, " " * (2 << 20), 413, "limit of 1 MiB"),
        ("uploads?name=../a.csv", as_file, "", 400, "not a file's name"),
        ("uploads?name=..", as_file, "", 400, "not a file's name"),
    ]:
        reply = service.http.post(
            f"{service.urls['jobs']}/v1/{path}", headers=headers, content=body
        )
        assert (reply.status_code, message in reply.json()["error"]) == (status, True), reply.text
    with pytest.raises(library.InputError, match="There is no job 'absent'"):
        library.Client(service.urls["jobs"]).job("absent")


def test_mlflows_assistant_is_not_served(service):
    reply = service.http.get(f"{service.urls['mlflow']}/ajax-api/3.0/mlflow/assistant/config")
    assert reply.status_code == 404


def test_a_failed_job_fails_the_waiting_command(service, write):
    write("a.csv", TABLE)
    job = write("job.yaml", str(job_on("a.csv")))
    done = service.run("submit", job, "--wait")
    assert done.returncode == 2
    assert "Error: There is a single class" in done.stderr


@pytest.mark.parametrize("option", ["--port", "--mlflow-port", "--rest-port", "--grpc-port"])
def test_a_busy_port_is_named_and_nothing_starts(recurra, home, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = recurra(
            "up", "--port=0", "--mlflow-port=0", "--rest-port=0", "--grpc-port=0", option, port
        )
    assert done.returncode == 1
    remedy = f"Stop the program that has it, or choose another with {option}."
    assert done.stderr == f"Error: Port {port} is in use. {remedy}\n"
    assert not home.exists()


def test_another_host_needs_a_token(recurra):
    done = recurra("serve", "--host", "0.0.0.0")
    assert done.returncode == 2
    assert "Set RECURRA_TOKEN" in done.stderr


def test_one_home_has_one_worker(service):
    done = service.run("up", "--port=0", "--mlflow-port=0", "--rest-port=0", "--grpc-port=0")
    assert done.returncode == 1
    assert "already up" in done.stderr


def test_a_token_guards_every_server_and_a_kill_leaves_no_orphan(start, home):
    with start(home, environment={"RECURRA_TOKEN": "secret"}) as service:
        urls = map(service.urls.get, ["jobs", "mlflow", "models"])
        assert [service.http.get(url).status_code for url in urls] == [401] * 3
        with grpc.insecure_channel(
            service.urls["grpc"], [("grpc.enable_http_proxy", 0)]
        ) as channel:
            call = channel.unary_unary("/tensorflow.serving.ModelService/GetModelStatus")
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                call(b"", timeout=60)
        assert service.http.get(service.urls["mlflow"], auth=("me", "secret")).status_code == 200
        assert service.report("jobs") == []
        assert service.stop(signal.SIGKILL, grace_seconds=20) == []
    assert "Start it with `recurra up`" in service.run("jobs").stderr
