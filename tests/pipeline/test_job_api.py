"""Submitting, listing and following jobs over HTTP."""

import io
import socket
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from recurra import Client, InputError

ONE_CLASS = "text,label\n" + "one two three,a\n" * 5
AS_FILE = {"Content-Type": "application/octet-stream"}


def doomed(path, name="doomed"):
    """A job that fails as soon as it has read its data."""
    data = {"train": str(path), "input": "text", "target": "label"}
    return {"name": name, "task": "classify", "data": data}


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_200_submissions_from_20_clients_are_each_accepted_once(
    database, request, start, home, write
):
    options = (
        ["--database", request.getfixturevalue("postgres").url] if database == "postgres" else []
    )
    table = write("a.csv", ONE_CLASS)
    with start(home, *options) as service:

        def submit(client):
            """Its own ten jobs, and in step with its neighbour, the neighbour's ten."""
            api, pair = Client(service.urls["jobs"]), client // 2
            keys = [f"{pair}-{n}" for n in range(20)]
            return [api.submit(doomed(table, f"m{pair}"), idempotency_key=k)["id"] for k in keys]

        with ThreadPoolExecutor(20) as pool:
            answers = list(pool.map(submit, range(20)))

        assert answers[0::2] == answers[1::2]
        listed = [job["id"] for job in service.report("jobs")]
        assert len(listed) == 200
        assert set(listed) == {job_id for ids in answers for job_id in ids}
        assert [job["id"] for job in service.client.jobs(name="m3")] == answers[6][::-1]
        with pytest.raises(InputError, match="belongs to job"):
            service.client.submit(doomed(table, "other"), idempotency_key="0-0")

        pages, link = [], {"url": "/v1/jobs?limit=70"}
        while link:
            page = service.http.get(service.urls["jobs"] + link["url"])
            pages.append([job["id"] for job in page.json()])
            link = page.links.get("next")
        assert pages == [listed[:70], listed[70:140], listed[140:]]

        assert service.client.cancel(listed[0])["state"] == "cancelled"
        assert [job["id"] for job in service.client.jobs("cancelled")] == listed[:1]
        families = text_string_to_metric_families(
            service.http.get(f"{service.urls['jobs']}/metrics").text
        )
        (jobs,) = (family for family in families if family.name == "recurra_jobs")
        counts = {sample.labels["state"]: sample.value for sample in jobs.samples}
        assert (sum(counts.values()), counts["cancelled"], counts["running"] <= 1) == (200, 1, True)


def test_status_gives_the_stage_the_epoch_and_the_time_left(service, topics_job):
    # With hours to spare, or a busy machine would shorten the schedule.
    long = ["name=slow", *(f"training.{key}=5000" for key in ("epochs", "patience", "max_minutes"))]
    job_id = service.client.submit(topics_job, long)["id"]
    job = service.wait_for(job_id, lambda job: job["progress"].get("seconds_left"))
    progress = job["progress"]
    assert (job["state"], progress["stage"], progress["epochs"]) == ("running", "Training", 5000)
    assert progress["epoch"] == -(-progress["done"] // 9)  # 270 rows make 9 batches.
    with pytest.raises(InputError, match="Only a job that failed"):
        service.client.resume(job_id)

    logs = f"{service.urls['jobs']}/v1/jobs/{job_id}/logs"
    with service.http.stream("GET", logs, params={"follow": True}) as followed:
        lines = followed.iter_lines()
        assert "Starting" in next(lines)
        later = service.log(job_id).count("Epoch") + 5
        assert any(f"Epoch {later}:" in line for line in lines)
        service.client.cancel(job_id)
        list(lines)  # It ends with the job.
    assert "seconds_left" not in service.client.job(job_id)["progress"]


def test_submit_uploads_the_files_that_a_table_lists(service, write, tmp_path):
    rng, rows = np.random.default_rng(0), ["file,level"]
    (tmp_path / "clips").mkdir()
    for n, level in enumerate(["low", "high"] * 30):
        np.save(
            tmp_path / "clips" / f"{n}.npy", rng.normal(4 * (level == "high"), size=(5 + n % 4, 2))
        )
        rows.append(f"../clips/{n}.npy,{level}")
    data = {
        "train": str(write("tables/all.csv", "\n".join(rows))),
        "input": "file",
        "target": "level",
    }
    keys = {"name": "clips", "task": "classify", "data": data, "training": {"epochs": 30}}

    assert service.client.wait(service.client.submit(keys)["id"])["state"] == "succeeded"
    answers = service.predict("clips", [[[4, 4]] * 6, [[0, 0]] * 6])
    assert [answer["label"] for answer in answers] == ["high", "low"]


def test_a_table_cannot_list_a_file_outside_the_allowed_folders(service, data_folder, tmp_path):
    np.save(tmp_path / "private.npy", np.ones(3))
    (data_folder / "linked.npy").symlink_to(tmp_path / "private.npy")
    for name in [tmp_path / "private.npy", "../private.npy", "linked.npy"]:
        table = data_folder / "listing.tsv"
        table.write_text(f"text\tlabel\ninside.npy\ta\n{name}\tb\n")
        with pytest.raises(InputError, match="outside the service's data folders"):
            service.client.submit(doomed(table), upload=False)


@pytest.mark.parametrize("is_folder", [True, False])
def test_the_files_of_a_class_folder_or_a_parallel_set_are_uploaded_and_checked(
    service, data_folder, write, tmp_path, is_folder
):
    members = ["set/only/1.txt", "set/only/2.txt"] if is_folder else ["set.text", "set.label"]
    first, _ = (write(member, "only\nonly\n") for member in members)
    data = {} if is_folder else {"input": "text", "target": "label"}

    def job(root):
        train = str(root / ("set" if is_folder else members[0]))
        return {"name": "doomed", "task": "classify", "data": data | {"train": train}}

    read_whole = service.client.wait(service.client.submit(job(tmp_path))["id"])
    assert "There is a single class" in read_whole["error"]

    (data_folder / members[0]).parent.mkdir(parents=True, exist_ok=True)
    (data_folder / members[0]).write_text("only\n")
    (data_folder / members[1]).symlink_to(first)
    with pytest.raises(InputError, match="outside the service's data folders"):
        service.client.submit(job(data_folder), upload=False)


def test_a_link_that_changes_after_submission_is_refused(service, data_folder, write, topics_job):
    table = data_folder / "swapped.tsv"
    table.write_text(ONE_CLASS.replace(",", "\t"))
    ahead = service.client.submit(topics_job, ["name=ahead"])["id"]
    job_id = service.client.submit(doomed(table), upload=False)["id"]
    table.unlink()
    table.symlink_to(write("private.tsv", "text\tlabel\nsecret\ta\n"))
    service.client.cancel(ahead)
    assert "outside the service's data folders" in service.client.wait(job_id)["error"]


def test_what_would_expand_or_escape_is_refused(service):
    laughs = "a0: &a0 [x, x]\n" + "".join(
        f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)
    )
    as_yaml = {"Content-Type": "application/yaml"}
    bomb = bytearray(zipped({"a.csv": "x"}))
    size_at = bomb.rindex(b"PK\x01\x02") + 24  # Where the directory states the unpacked size.
    bomb[size_at : size_at + 4] = (3 << 30).to_bytes(4, "little")
    for path, headers, body, status, message in [
        ("jobs", as_yaml, laughs, 400, "starts with * needs quotes"),
        ("jobs", as_yaml, "[" * 60_000, 400, "not valid YAML"),
        ("jobs", as_yaml, "- a\n" * 20_000, 413, "limit of 64 KiB"),
        ("jobs", as_yaml, "name: ../a\ntask: classify", 400, "letters, digits"),
        ("jobs/a/cancel", {"Content-Type": "text/plain"}, "", 415, "application/json"),
        ("jobs/a/cancel", {"Origin": "http://other.example"}, "", 403, "other sites"),
        ("uploads?name=a.zip", AS_FILE, zipped({"../a.csv": ""}), 400, "outside the archive"),
        ("uploads?name=a.zip", AS_FILE, bytes(bomb), 413, "unpacks to over the limit"),
        ("uploads?name=a.zip", AS_FILE, b"junk", 400, "Cannot unpack a.zip"),
    ]:
        reply = service.http.post(
            f"{service.urls['jobs']}/v1/{path}", headers=headers, content=body
        )
        assert (reply.status_code, message in reply.json()["error"]) == (status, True), reply.text


def test_a_key_that_no_header_can_hold_is_refused_at_once(service, topics_job):
    with pytest.raises(InputError, match="with no space"):
        service.client.submit(topics_job, idempotency_key="a ")


def test_an_upload_over_the_limit_is_refused_before_it_is_sent(service):
    address = urlsplit(service.urls["jobs"])
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(
            b"POST /v1/uploads?name=a.csv HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            b"Content-Type: application/octet-stream\r\nContent-Length: 2147483649\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_schemathesis_finds_no_server_error_and_no_undescribed_answer(start, home, write, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    options = [f"--checks={checks},response_schema_conformance", "--max-examples=40", "--seed=0"]
    options += ["--phases=coverage,fuzzing", "--suppress-health-check=all"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", *options]
    with start(home) as service:
        # It finds this job in the list, and goes on to cancel, resume and follow it.
        service.client.wait(service.client.submit(doomed(write("a.csv", ONE_CLASS)))["id"])
        description = f"{service.urls['jobs']}/openapi.json"
        done = subprocess.run([*command, description], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 9" in done.stdout


def test_a_server_that_is_killed_comes_back_on_its_port(service):
    service.part("jobs").kill()
    assert service.http.get(
        f"{service.urls['jobs']}/health", headers={"Connection": "close"}
    ).is_success
