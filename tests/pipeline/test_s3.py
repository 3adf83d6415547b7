"""Data at s3:// URLs, in a real MinIO server on this machine."""

import io
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import httpx
import numpy as np
import pytest
from media_files import beeps, picture, strokes, wav

from recurra import Client, InputError, RecurraError
from recurra.pipeline.access import with_allowed_files
from recurra.pipeline.home import Home
from recurra.pipeline.job_file import files_read, load_job, parse_job
from recurra.pipeline.new_data import read_new_data
from recurra.pipeline.pruning import prune
from recurra.pipeline.run import read_data
from recurra.pipeline.s3.mirror import Mirror
from recurra.pipeline.s3.snapshots import Snapshot
from recurra.pipeline.s3.storage import Object, Storage
from recurra.pipeline.starter import start_job

USER, PASSWORD = "the-access-key", "the-secret-key"
TABLE = "text,label\n" + "".join(f"some words of row {n},{'ab'[n % 2]}\n" for n in range(30))
COLUMNS = {"input": "text", "target": "label"}
SOUND, FRAME = wav(beeps(["low"])), picture(strokes("T"))


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    built = Path(__file__).parents[2] / "build" / "minio" / "bin"
    if not (minio := shutil.which("minio") or shutil.which("minio", path=built)):
        pytest.skip("MinIO is not installed. .ci/run shows how, from conda-forge.")
    folder, address = tmp_path_factory.mktemp("minio"), unused_address()
    settings = dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off")
    settings |= {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD, "HOME": str(folder)}
    command = [minio, "server", "--quiet", "--address", address, folder / "data"]
    with subprocess.Popen(command, env=settings) as server:
        try:
            http = httpx.Client(transport=httpx.HTTPTransport(retries=8), trust_env=False)
            deadline = time.monotonic() + 60
            while http.get(f"http://{address}/minio/health/cluster").is_error:
                assert time.monotonic() < deadline, "MinIO did not start."
                time.sleep(0.05)
            yield f"http://{address}"
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def aws(monkeypatch, tmp_path):
    """No test has the user's credentials, or an endpoint off this machine."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{unused_address()}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", USER)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


class Bucket:
    def __init__(self):
        self.name = f"data-{secrets.token_hex(4)}"
        self.url = f"s3://{self.name}"
        self.client = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
        self.client.create_bucket(Bucket=self.name)

    def put(self, objects):
        for key, content in objects.items():
            self.client.put_object(Bucket=self.name, Key=key, Body=content)


@pytest.fixture
def bucket(aws, endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    return Bucket()


@pytest.fixture
def downloads(monkeypatch):
    keys, read = [], Storage.read
    monkeypatch.setattr(Storage, "read", lambda s, each: keys.append(each.key) or read(s, each))
    return keys


def job(train, task="classify", **data):
    return {"name": "m", "task": task, "data": {"train": train} | (data or COLUMNS)}


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


def listing(names):
    return "file,label\n" + "".join(f"{name},{'ab'[n % 2]}\n" for n, name in enumerate(names))


LISTED = {"input": "file", "target": "label"}
# The path, the other keys, the objects that it stands for, and others that lie near them.
LAYOUTS = {
    "object": ("d/a.csv", COLUMNS, {"d/a.csv": TABLE}, ["d/a.parquet", "d/a.csv.old", "d/b.csv"]),
    "odd name": ("a [1]+é%20.csv", COLUMNS, {"a [1]+é%20.csv": TABLE}, ["a 1+é%20.csv"]),
    "prefix": ("d", COLUMNS, {"d/1.csv": TABLE, "d/2.csv": TABLE + "x,a\n"}, ["d2/3.csv"]),
    "glob": ("d/p*.csv", COLUMNS, {"d/p1.csv": TABLE}, ["d/p/old.csv", "d/p1.tsv", "d/q.csv"]),
    "deep glob": ("**/a.csv", COLUMNS, {"a.csv": TABLE, "x/y/a.csv": TABLE}, ["x/y/b.csv"]),
    "classes": ("d/", {"input": "content"}, {"d/a/1.txt": "one", "d/b/2.txt": "two"}, ["d.txt"]),
    "parallel": (
        "train.de",
        {"task": "translate", "input": "de", "target": "en"},
        {"train.de": "ja\nnein\n", "train.en": "yes\nno\n"},
        ["train.fr", "test.en"],
    ),
    "transcripts": (
        "d/*.wav",
        {"task": "transcribe", "input": "file"},
        {"d/1.wav": SOUND, "d/1.txt": "low"},
        ["d/notes.txt"],
    ),
    "listed files": (
        "d/all.csv",
        LISTED,
        {"d/all.csv": listing(["x/1.wav", "../2.wav"]), "d/x/1.wav": SOUND, "2.wav": SOUND},
        ["d/x/3.wav"],
    ),
    "listed frames": (
        "all.csv",
        LISTED,
        {"all.csv": listing(f"clips/{n}" for n in range(22))}
        | {f"clips/{n}/1.png": FRAME for n in range(22)},
        ["clips/22/1.png"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_url_reads_what_the_same_path_does_and_no_more(
    layout, bucket, downloads, write, tmp_path
):
    path, keys, needed, others = LAYOUTS[layout]
    bucket.put(objects := needed | dict.fromkeys(others, "not this"))
    for key, content in objects.items():
        write(f"{bucket.name}/{key}", content)

    local = load_job(job(str(tmp_path / bucket.name / path), **keys))
    remote = load_job(job(f"{bucket.url}/{path}", **keys))

    def contents(loaded):
        files = files_read(loaded)["train"]
        return [(str(file).partition(bucket.name)[2], file.read_bytes()) for file in files]

    assert contents(remote) == contents(local)
    assert remote.data.columns() == local.data.columns()
    assert sorted(downloads) == sorted(needed)


def test_every_key_takes_urls_beside_local_paths(bucket, write):
    bucket.put({"a.csv": TABLE, "test.csv": "text,label\nnew,b\n", "words.vec": "row 1 2\n"})
    train = [f"{bucket.url}/a.csv", str(write("b.csv", "text,label\nlocal,a\n"))]
    others = {"test": f"{bucket.url}/test.csv", "vectors": f"{bucket.url}/words.vec"}

    loaded = load_job(job(train, **COLUMNS, **others))
    splits, digest = read_data(loaded, Home.current())

    assert (len(splits.train) + len(splits.validation), len(splits.test)) == (31, 1)
    assert loaded.data.vectors[0].read_text() == "row 1 2\n"
    assert [file.get("url") for file in digest["files"]] == [train[0], None, *others.values()]
    with pytest.raises(InputError, match=r"a\.csv is in both data\.train and data\.test"):
        load_job(job(train, **COLUMNS, test=f"{bucket.url}/a*.csv"))


def test_a_change_reaches_the_next_job_alone_and_is_all_that_is_downloaded(bucket, downloads):
    bucket.put({"d/": "", "d/changed.csv": TABLE, "d/deleted.csv": TABLE, "d/kept.csv": TABLE})
    running = load_job(job(f"{bucket.url}/d"))
    assert load_job(job(f"{bucket.url}/d")) == running  # Or it would not find its checkpoint.
    assert len(downloads) == 3

    bucket.put({"d/changed.csv": (same_size := TABLE.replace("some", "more"))})
    bucket.client.delete_object(Bucket=bucket.name, Key="d/deleted.csv")
    later = load_job(job(f"{bucket.url}/d"))

    assert [file.read_text() for file in later.data.train] == [same_size, TABLE]
    assert [file.read_text() for file in running.data.train] == [TABLE] * 3
    assert downloads[3:] == ["d/changed.csv"]


def test_jobs_that_start_together_download_each_object_once(bucket, downloads):
    bucket.put(objects := {f"{n}.csv": TABLE for n in range(8)})
    with ThreadPoolExecutor(3) as pool:
        loaded = list(pool.map(load_job, [job(bucket.url)] * 3))
    assert [len(each.data.train) for each in loaded] == [8] * 3
    assert sorted(downloads) == sorted(objects)


def test_an_object_that_is_replaced_after_its_listing_is_not_taken_for_the_old_one(bucket):
    bucket.put({"a.csv": TABLE})
    (mirror := Mirror()).add(url := Path(f"{bucket.url}/a.csv"))
    bucket.put({"a.csv": TABLE.upper()})
    with pytest.raises(RecurraError, match="has just changed"):
        mirror.find_files(url)


def test_prune_clears_copies_once_they_are_out_of_use(bucket):
    bucket.put({"a.csv": TABLE})
    (mirror := Mirror()).add(url := Path(f"{bucket.url}/a.csv"))
    (copy,) = mirror.find_files(url)
    assert prune(None, 0, None, False)["removed"] == []
    del mirror
    assert prune(None, 0, None, False)["bytes"] == len(TABLE)
    assert not copy.exists()


@pytest.mark.parametrize("key", ["../../../../../x.csv", "/x.csv", "d//x.csv", "x" * 256])
def test_a_key_that_is_no_path_within_the_copy_is_refused(key, home):
    # Amazon's S3 allows such keys, and MinIO does not.
    with pytest.raises(InputError, match="cannot be a file's path"):
        Snapshot(Storage(), [Object("data", key, "etag", 1)])
    assert not home.exists()


def test_a_table_cannot_list_objects_of_another_bucket(bucket, downloads):
    (other := Bucket()).put({"1.wav": SOUND})
    bucket.put({"all.csv": listing([f"../{other.name}/1.wav"])})
    with pytest.raises(InputError, match=f"no file {other.url}/1.wav, which the data lists"):
        read_data(load_job(job(f"{bucket.url}/all.csv", **LISTED)), Home.current())
    assert downloads == ["all.csv"]


def test_a_column_of_recordings_urls_is_not_learnt_as_text(write):
    table = write("all.csv", listing(["s3://data/1.wav"]))
    with pytest.raises(InputError, match="line 2: a table cannot list s3:// URLs"):
        files_read(load_job(job(str(table), **LISTED)))


@pytest.mark.parametrize(
    ("objects", "path", "expected"),
    [
        (["d/train.csv", "d/dev.csv"], "d/train.csv", ["d/train.csv", "d/dev.csv"]),
        (["d/train_1.csv", "d/train_2.csv", "d/dev.csv"], "d/", ["d/train_*.csv", "d/dev.csv"]),
        (["train.de", "train.en", "dev.de", "dev.en"], "train.de", ["train.de", "dev.de"]),
    ],
)
def test_init_finds_the_splits_and_writes_their_urls(
    objects, path, expected, bucket, downloads, tmp_path
):
    bucket.put(dict.fromkeys([*objects, "other.csv"], TABLE))
    done = start_job(None, f"{bucket.url}/{path}", str(tmp_path / "job.yaml"), [])
    written = [done["job"]["data"][split] for split in ("train", "validation")]
    assert written == [f"{bucket.url}/{key}" for key in expected]
    assert sorted(downloads) == sorted(objects)
    assert load_job(done["path"]).data.validation


def test_new_data_comes_with_the_files_that_it_lists(bucket):
    bucket.put({"d/new.csv": "file\nx/1.npy\n", "d/x/1.npy": npy([[1.5], [2.5]])})
    manifest = {
        "task": "classify",
        "suffix": ".csv",
        "columns": LISTED | {"kind": "numbers"},
        "interface": {"channels": 1, "target_channels": None},
    }
    (example,) = read_new_data(f"{bucket.url}/d/new.csv", manifest, [], False)
    np.testing.assert_equal(example.input, [[1.5], [2.5]])


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("s3://absent/a.csv", {}, "data.train: Cannot list s3://absent/a.csv .* no such bucket"),
        ("{}/absent.csv", {}, "data.train: There is no object at {}/absent.csv"),
        ("{}/*.tsv", {}, r"There is no object at {}/\*.tsv"),
        ("{}/d", {}, "The folder {}/d has tables in subfolders"),
        ("{}/d", {"AWS_SECRET_ACCESS_KEY": f"{PASSWORD}2"}, "access is refused"),
        ("{}/d", {"AWS_ACCESS_KEY_ID": f"{USER}2"}, "access is refused"),
        ("{}/d", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "are no credentials"),
        ("{}/d", {"AWS_PROFILE": "absent"}, r"profile \(absent\) could not be found"),
        ("{}/d", {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "Write AWS_ENDPOINT_URL as"),
        (f"s3://{USER}:{PASSWORD}@data/a.csv", {}, "Write the URL as s3://BUCKET/KEY"),
        (f"http://127.0.0.1/a.csv?signature={PASSWORD}", {}, "Cannot read http:// URLs"),
    ],
)
def test_a_mistake_is_explained_without_the_credentials(
    url, settings, message, bucket, monkeypatch
):
    bucket.put({"d/x/a.csv": TABLE})
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message.format(bucket.url)) as raised:
        load_job(job(url.format(bucket.url)))
    assert USER not in str(raised.value)
    assert PASSWORD not in str(raised.value)


def test_a_server_that_is_down_is_reported_soon_and_is_not_the_users_mistake():
    started = time.monotonic()
    with pytest.raises(RecurraError, match="Check that the server is up") as raised:
        load_job(job("s3://data/a.csv"))
    assert time.monotonic() - started < 15
    assert raised.value.exit_status == 1


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(RecurraError, match=r"pip install '\.\[s3\]'"):
        load_job(job("s3://data/a.csv"))


@pytest.mark.parametrize("key", ["train", "vectors"])
def test_the_service_reads_no_bucket(key, write, tmp_path):
    keys = job(str(write("a.csv", TABLE)))
    keys["data"][key] = "s3://data/a.csv"
    with pytest.raises(InputError, match=f"data.{key}: the service reads no URLs"):
        with_allowed_files(parse_job(keys), tmp_path, [tmp_path])
    with pytest.raises(InputError, match=f"data.{key}: the service reads no URLs"):
        Client(f"http://{unused_address()}").submit(keys, upload=False)


def test_a_local_job_loads_no_boto3_and_the_metadata_look_up_is_off(write, monkeypatch):
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    script = (
        "import os, sys; from recurra.pipeline.job_file import load_job;"
        f"load_job({job(str(write('a.csv', TABLE)))});"
        "print('botocore' in sys.modules, os.environ['AWS_EC2_METADATA_DISABLED'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False true\n"
