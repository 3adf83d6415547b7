"""Makes what a release stores, as an archive that every later one must open.

Run it once for each format, as `make.py ARCHIVE`, in /var/lib/recurra, which must be empty.
"""

import json
import shutil
import sys
import tarfile
import time
from pathlib import Path
from unittest import mock

import keras
import numpy as np

import recurra
from recurra.models import Bidirectional, GRUCell, LSTMCell, Pooling, Recurrent, Stack
from recurra.pipeline.service.settings import Settings
from recurra.pipeline.service.supervisor import start

HOME = Path("/var/lib/recurra")
JOB = Path(__file__).parents[2] / "examples" / "tickets.yaml"
SMALL = ["model.units=4", "model.embedding=4", "model.bidirectional=false"]
TEXTS = ["The package has not arrived", "I was charged twice"]


def run_jobs():
    with start("127.0.0.1", {"jobs": 0, "mlflow": 0}, Settings()) as service:
        service.wait_until_ready(*service.parts)
        client = recurra.Client(service.urls["jobs"])
        done = client.wait(client.submit(JOB, SMALL)["id"])
        longer = [*SMALL, "training.epochs=300", "training.patience=300"]
        stopped = client.submit(JOB, longer)["id"]
        while not (HOME / "jobs" / stopped / "scratch/checkpoint.npz").exists():
            time.sleep(0.02)
        client.cancel(stopped)
        while list(HOME.glob("jobs/.open/*")):
            time.sleep(0.2)
    answers = recurra.load("tickets").predict(TEXTS)
    return {"result": done["result"], "done": done["id"], "stopped": stopped} | {
        "answers": dict(zip(TEXTS, answers, strict=True))
    }


def save_layers():
    lower = Bidirectional(Recurrent(LSTMCell(3, peepholes=True), return_sequences=True))
    stack = Stack([lower, Recurrent(GRUCell(3), return_sequences=True)])
    model = keras.Sequential([keras.Input((None, 2)), stack, Pooling("attention")])
    model.save(HOME / "layers.keras")
    x = np.random.default_rng(0).normal(size=(2, 5, 2))
    return {"x": x.tolist(), "y": np.array(model(x)).tolist()}


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with mock.patch.dict("os.environ", RECURRA_HOME=str(HOME)):
        expected = {"home": str(HOME)} | run_jobs() | save_layers()
    (HOME / "expected.json").write_text(json.dumps(expected, indent=2))
    shutil.rmtree(HOME / "logs")  # These and the libraries' output name the machine's own paths.
    for output in HOME.glob("jobs/*/libraries.txt"):
        output.unlink()
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        archive.add(HOME, ".", filter=anonymous)
