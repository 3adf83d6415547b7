import json
from pathlib import Path

import pytest

from recurra.errors import InputError
from recurra.pipeline.job_file import load_job
from recurra.pipeline.starter import start_job
from recurra.pipeline.tasks import task_module

N = range(30)


def table(header, row):
    return "\n".join([*header, *(row(n, "ab"[n // 15]) for n in N)])


@pytest.fixture
def init(tmp_path):
    return lambda path, *keys: start_job(None, str(path), str(tmp_path / "job.yaml"), keys)


def splits_of(done):
    job = load_job(done["path"])
    return task_module(job.task, "examples").read(job)


@pytest.mark.parametrize(
    ("name", "content", "task", "keys"),
    [
        (
            "a.csv",
            table(["Export, March", "", "id;No: #1;body;team"], "{0};hi {0};it is {0};{1}".format),
            "classify",
            {"input": ["No: #1", "body"], "target": "team"},
        ),
        (
            "a.tsv",
            table([], "{1}\tit is {0}".format),
            "classify",
            {"header": False, "input": "2", "target": "1"},
        ),
        (
            "a.csv",
            table(["run_id,time,x,label"], lambda n, y: f"{n // 5},{n % 5},{n}.5,{y}"),
            "classify",
            {"input": "x", "target": "label", "series": "run_id", "time": "time"},
        ),
        (
            "a.csv",
            table(["0,1,2,3,4,5,6,7,label"], lambda n, y: f"{n}.5," * 8 + y),
            "classify",
            {"input": "0..7", "target": "label"},
        ),
        (
            "a.jsonl",
            table([], lambda n, _: json.dumps({"x": [n, 0.5], "y": [0.5, n]})),
            "transduce",
            {"input": "x", "target": "y"},
        ),
    ],
    ids=["texts under a title", "no header", "a row a step", "a column a step", "step targets"],
)
def test_the_job_reads_as_it_stands(init, write, name, content, task, keys):
    done = init(write(name, content))
    assert done["job"] == {"name": "a", "task": task, "data": {"train": name} | keys}
    assert sum(map(len, splits_of(done).by_name().values())) == (6 if "series" in keys else 30)


def test_it_says_what_to_fill_in_and_overwrites_nothing(init, write):
    path = write("a.csv", table(["text,team,mood"], lambda n, y: f"it is {n},{y},{'xy'[n % 2]}"))
    done = init(path)
    assert done["to_fill_in"] == {"data.target": ["team", "mood"]}
    assert "FILL IN, from 'team', 'mood'" in Path(done["path"]).read_text()
    with pytest.raises(InputError, match=r"Set data\.target"):
        splits_of(done)
    with pytest.raises(InputError, match="exists"):
        init(path)


@pytest.mark.parametrize(
    ("name", "keys", "sizes"),
    [
        ("banking77", [], (10_003, 3080)),
        ("banking77/train.csv", [], (10_003, 3080)),
        ("trec", ["data.encoding=latin-1"], (5452, 500)),
        ("japanese_vowels", [], (270, 370)),
        ("gunpoint", [], (50, 150)),
        ("gunpoint/GunPoint_TRAIN.tsv", [], (50, 0)),
    ],
)
def test_the_public_sets(init, shared_data, name, keys, sizes):
    folder, _, file = name.partition("/")
    splits = splits_of(init(shared_data(folder) / file, *keys))
    assert (len(splits.train) + len(splits.validation), len(splits.test)) == sizes
