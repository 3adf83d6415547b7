import hashlib

import numpy as np
import tensorflow_data_validation as tfdv

from recurra.data.columns import Columns
from recurra.data.digest import digest_files
from recurra.data.examples import Example
from recurra.data.report import write_report
from recurra.data.splits import Splits
from recurra.data.table import Place
from recurra.data.validation import validate


def validated(kind, train, test):
    train, test = ([Example(Place("a", 1), *row) for row in rows] for rows in (train, test))
    splits = Splits(Columns(input="x", target="y", kind=kind), train, train, test)
    return validate(splits, splits.columns)


def readings(*values):
    return np.array(values, "float32")[:, None]


def test_statistics_are_per_step_and_the_schema_comes_from_training_alone(tmp_path):
    train = [(readings(1, 2), "a"), (readings(np.nan, 9), "b")]
    validation = validated("numbers", train, [(readings(50, 60, 70), "c")])
    validation.write(tmp_path)

    (statistics,) = tfdv.load_stats_text(str(tmp_path / "train_statistics.pbtxt")).datasets
    x = tfdv.get_feature_stats(statistics, tfdv.FeaturePath(["x"])).num_stats
    assert (x.mean, x.max, x.histograms[0].num_nan) == (4, 9, 1)
    schema = tfdv.load_schema_text(str(tmp_path / "schema.pbtxt"))
    assert list(tfdv.get_domain(schema, "y").value) == ["a", "b"]
    (anomaly,) = validation.anomalies
    assert "a, line 1: 'y' departs" in anomaly
    assert "missing from the schema: c" in anomaly


def test_new_words_are_no_anomaly():
    train = [(("one two three",), "a"), (("two three four",), "b")]
    assert validated("text", train, [(("five six seven eight",), "a")]).anomalies == []


def test_the_report_keeps_text_as_text_and_loads_nothing(tmp_path):
    rows = [(("one two three",), "<script>alert(1)</script>"), (("",), "b")]
    write_report(tmp_path / "report.html", "toy", validated("text", rows, rows), ["<b>odd</b>"])
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "&lt;b&gt;odd" in page
    assert not any(part in page for part in ("<script", "http", "src="))


def test_the_digest_follows_content_and_split_but_not_names(write):
    a, same, other = write("a.csv", "1"), write("b.csv", "1"), write("c.csv", "2")
    digest = digest_files({"train": [a]})
    assert digest["files"][0]["sha256"] == hashlib.sha256(b"1").hexdigest()
    assert digest["sha256"] == digest_files({"train": [same]})["sha256"]
    assert digest["sha256"] != digest_files({"train": [other]})["sha256"]
    assert digest["sha256"] != digest_files({"test": [a]})["sha256"]
