"""Each form of input, to exports whose answers can be worked out by hand."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from mlflow import pyfunc

from recurra.data.columns import Columns
from recurra.pipeline.tracking.pyfunc import write_model_file
from recurra.serving.export import Endpoint, write_export
from recurra.serving.repository import write_manifest

NUMBERS = {"values": tf.TensorSpec([None, None, 2]), "length": tf.TensorSpec([None], tf.int32)}


@pytest.fixture
def load(tmp_path):
    def load_model(inputs, function, **columns):
        endpoint = Endpoint(inputs, lambda raw: {"answer": function(raw)})
        write_export(tmp_path, {"serving_default": endpoint}, [])
        manifest = {"inputs": list(inputs), "columns": dict(Columns(**columns)), "suffix": ".csv"}
        write_manifest(
            tmp_path,
            manifest
            | {
                "task": "classify",
                "legend": {},
                "interface": {"channels": 2, "target_channels": None},
            },
        )
        write_model_file(tmp_path)
        return pyfunc.load_model(str(tmp_path))

    return load_model


def first_step_of_y(raw):
    return raw["values"][:, 0, 1]


def test_texts(load):
    inputs = {name: tf.TensorSpec([None], tf.string) for name in ("subject", "body")}
    model = load(
        inputs, lambda raw: raw["subject"] + raw["body"], input=["Subject", "Body"], kind="text"
    )
    frame = pd.DataFrame({"Body": ["b", None], "id": [1, 2], "Subject": ["a", "c"]})
    assert model.predict(frame)["answer"].tolist() == ["ab", "c"]
    assert model.predict({"subject": "ab", "body": "cd"})["answer"].tolist() == ["abcd"]


def test_sequences_in_cells(load):
    model = load(NUMBERS, first_step_of_y, input=["x", "y"], kind="numbers")
    values = np.arange(8.0).reshape(2, 2, 2)
    assert model.predict(values) == [{"answer": 1}, {"answer": 5}]
    for given in [
        {"values": values},
        {"values": values, "length": [2, 1]},
        pd.DataFrame({"y": [[1, 3], [5]], "x": [[0, 2], [4]]}),
    ]:
        assert model.predict(given)["answer"].tolist() == [1, 5]


def test_a_row_for_each_step(load):
    model = load(NUMBERS, first_step_of_y, input=["x", "y"], kind="numbers", series="id", time="t")
    frame = pd.DataFrame({"id": list("bbaa"), "t": [10, 9, 1, 2], "x": 0, "y": [1, 2, 3, 4]})
    assert model.predict(frame)["answer"].to_dict() == {"a": 3, "b": 2}
