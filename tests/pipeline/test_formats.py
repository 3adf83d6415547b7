"""What a newer Recurra has stored is refused, and left as it is."""

import json
import sqlite3

import numpy as np
import pytest

from recurra import RecurraError
from recurra.pipeline.home import Home
from recurra.pipeline.service.queue import Queue
from recurra.pipeline.training.checkpoints import Checkpoints


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "command",
    [
        "train JOB",
        "up --port=0 --mlflow-port=0 --rest-port=0 --grpc-port=0",
        "models",
        "prune",
        "delete a",
    ],
)
def test_a_newer_home(recurra, home, write, topics_job, command):
    write("home/format.json", '{"format": 2}')
    write("home/uploads/old/a.csv", "")
    before = contents(home)
    done = recurra(*(topics_job if word == "JOB" else word for word in command.split()))
    assert (done.returncode, "written by a newer Recurra" in done.stderr) == (1, True)
    assert contents(home) == before


def test_a_newer_queue(home):
    Home.current().create()
    with sqlite3.connect(home / "jobs.sqlite") as database:
        database.execute("CREATE TABLE recurra_format AS SELECT 2 AS format")
    before = (home / "jobs.sqlite").read_bytes()
    with pytest.raises(RecurraError, match="newer Recurra"):
        Queue(Home.current())
    assert (home / "jobs.sqlite").read_bytes() == before


def test_a_newer_checkpoint(tmp_path):
    np.savez(tmp_path / "checkpoint.npz", header=json.dumps({"format": 2}))
    with pytest.raises(RecurraError, match="newer Recurra"):
        Checkpoints(tmp_path / "checkpoint.npz").load()
