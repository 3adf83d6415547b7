import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recurra.data.columns import Columns
from recurra.data.survey import survey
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


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (
            "train-00000-of-00002.csv train-00001-of-00002.csv test-00000-of-00001.csv",
            {"train": "d/train-*-of-*.csv", "test": "d/test-00000-of-00001.csv"},
        ),
        (
            "train_1.csv train_2.csv test_1.csv test_2.csv test_labels.csv",
            {"train": "d/train_*.csv", "test": ["d/test_1.csv", "d/test_2.csv"]},
        ),
        ("strain_a.csv strain_b.csv", {"train": "d"}),
        ("mytrain.csv mytest.csv", {"train": "d/mytrain.csv", "test": "d/mytest.csv"}),
        ("train_a.csv train_b.csv", {"train": None}),
        (
            "v17train.csv new.dev.csv test.py",
            {"train": "d/v17train.csv", "validation": "d/new.dev.csv"},
        ),
    ],
)
def test_every_file_of_a_split_is_found(init, write, tmp_path, names, keys):
    for name in names.split():
        write(f"d/{name}", table(["text,label"], "it is {0},{1}".format))
    assert init(tmp_path / "d")["job"]["data"] == keys | {"input": "text", "target": "label"}


def steps(n):
    return ",".join(str(100 * k + n) for k in range(8))


STEPS = ",".join(f"t{k}" for k in range(1, 9))


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (
            table([f"label,{STEPS},subject"], lambda n, y: f"{y},{steps(n)},{n}"),
            {"input": "t1..t8", "target": "label"},
        ),
        (
            table(["label,a,b,c,d,e,f,g,h,subject"], lambda n, y: f"{y},{steps(n)},{n}"),
            {"input": None, "target": "label"},
        ),
        (
            table([], lambda n, _: f"{steps(n)},{n % 2}"),
            {"header": False, "input": "1..8", "target": "9"},
        ),
        (
            table(
                ["subject,id,time,x,y,label"],
                lambda n, y: f"{n // 10},{n // 5},{n % 5},{n}.5,{n}.25,{y}",
            ),
            {"input": ["x", "y"], "target": "label", "series": "id", "time": "time"},
        ),
    ],
    ids=["a number after the steps", "unnumbered steps", "the label last", "y as an axis"],
)
def test_it_takes_no_wrong_column(init, write, content, keys):
    assert init(write("a.csv", content))["job"]["data"] == {"train": "a.csv"} | keys


def test_arrays_of_another_split_are_no_input(init, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) % 2
    np.savez(tmp_path / "a.npz", x_train=x, y_train=y, x_test=x[:9], y_test=y[:9])
    done = init(tmp_path / "a.npz")
    assert done["job"]["data"] == {"train": "a.npz", "input": "x_train", "target": "y_train"}
    assert "Not read: [x_test, y_test]" in Path(done["path"]).read_text()


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_wide_sheet_without_a_header_and_a_wide_parquet_file(init, tmp_path, name):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 8)), columns=STEPS.split(","))
    frame["label"] = ["a", "b"] * 15
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", header=False, index=False)
    splits = splits_of(init(tmp_path / name))
    assert (len(splits.train) + len(splits.validation), splits.train[0].input.shape) == (30, (8, 1))


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("multi30k", ["train.de.gz", "val.de.gz", "test_2016_flickr.de.gz"]),
        ("wnut17", ["wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated"]),
    ],
)
def test_the_splits_of_public_sets_with_uneven_names(init, shared_data, name, files):
    data = init(shared_data(name))["job"]["data"]
    assert [Path(data[split]).name for split in ("train", "validation", "test")] == files


def test_parallel_files_are_a_column_each(write):
    write("train.en", "a small dog\nthe cat\n")
    found = survey(write("train.de", "ein kleiner Hund\ndie Katze\n"), Columns())
    assert [(c.name, c.is_text) for c in found.columns] == [("de", True), ("en", True)]


@pytest.mark.parametrize(
    ("files", "task", "sizes"),
    [
        ({"a.txt": table([], "This is line {} of a story.".format)}, "generate", None),
        ({"a.txt": table([], "Name{}".format)}, "generate", 30),
        ({"a.jsonl": table([], '{{"w": ["in", "T{}"], "ner": [0, 1]}}'.format)}, "tag", 30),
        ({"a.csv": table(["t,x,doing"], "{0},{0}.5,{1}".format)}, "tag", 2),
        (
            {
                "train.tsv": table([], "mot{0}\tm o {0}".format),
                "test.tsv": table([], "nom{0}\tn o {0}".format),
            },
            "translate",
            30,
        ),
    ],
)
def test_the_language_tasks_are_told_apart(init, write, tmp_path, files, task, sizes):
    for name, content in files.items():
        write(f"d/{name}", content)
    done = init(tmp_path / "d")
    assert (done["job"]["task"], done["to_fill_in"]) == (task, {})
    splits = splits_of(done)
    if sizes:
        assert len(splits.train) + len(splits.validation) == sizes
    else:
        assert splits.columns.format == "passages"


def test_the_named_one_of_parallel_files_is_the_source(init, write):
    write("train.de", table([], "das ist {}".format))
    data = init(write("train.en", table([], "this is {}".format)))["job"]["data"]
    assert (data["input"], data["target"]) == ("en", "de")
