"""A real export's other ways to an answer, `step` and the compiled core, against the plain one."""

import json

import keras
import numpy as np
import pytest

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features import fit_feature
from recurra.data.splits import Splits
from recurra.data.table import Place
from recurra.errors import InputError
from recurra.pipeline.tasks.classify.network import Task
from recurra.pipeline.tasks.classify.options import Job
from recurra.serving.adapter import answer_rows, checked_rows
from recurra.serving.check import unservable_ops
from recurra.serving.compiled import Compiled
from recurra.serving.export import write_export
from recurra.serving.servable import Servable

TEXTS = [" the  cat, sat\t on a ﬁne mat \n", "", "  \u00a0 ", "a zebra sat on the cat ! ", "on"]


def task_for(inputs, data, **model):
    data = {"input": "x", "target": "y"} | data
    model = {"units": 6, "embedding": 4, "filters": 0, "dropout": 0.3} | model
    job = Job(
        name="a",
        task="classify",
        data=data | {"train": "unread.csv"},
        model={"bidirectional": False} | model,
    )
    examples = [Example(Place("a", 1), value, "abc"[n % 3]) for n, value in enumerate(inputs)]
    feature = fit_feature(examples, Columns(**data))
    return Task(job, Splits(Columns(**data), examples, examples, []), feature, None), feature


def exported(path, inputs, data, **options):
    task, feature = task_for(inputs, data, **options)
    keras.utils.set_random_seed(0)
    model, rng = task.build_model(), np.random.default_rng(0)
    # Biases and learnt first states start at zero, where a dropped one would not show.
    model.set_weights([w + rng.normal(0, 0.2, w.shape) for w in model.get_weights()])
    write_export(path, task.endpoints(model), feature.resources)
    assert not unservable_ops(path)
    return Servable(path)


def readings(offset=0.0):
    rng = np.random.default_rng(1)
    rows = [offset + rng.normal(size=(length, 2)) for length in (41, 0, 1, 24, 13, 30)]
    return [np.where(rng.random(row.shape) < 0.15, np.nan, row) for row in rows]


def assert_streams(servable, rows, instance):
    """The first row goes a step at a time. Each other one is cut at random, and starts late."""
    rng = np.random.default_rng(2)
    ends, states = np.zeros(len(rows), int), [[0]] * len(rows)
    for call in range(max(map(len, rows)) + 1):
        starts, sizes = ends, [1, *rng.choice([0, 0, 1, 2, 3, 6, 14], len(rows) - 1)]
        ends = starts + np.where(np.arange(len(rows)) < call, sizes, 0)
        requests = [
            instance(row[start:end]) | {"state": state}
            for row, start, end, state in zip(rows, starts, ends, states, strict=True)
        ]
        answers = servable.run(requests, "step")
        wholes = servable.run([instance(row[:end]) for row, end in zip(rows, ends, strict=True)])
        for answer, whole in zip(answers, wholes, strict=True):
            assert answer.keys() == {*whole, "state"}
            assert answer["label"] == whole["label"]
            np.testing.assert_allclose(answer["probabilities"], whole["probabilities"], atol=1e-5)
        # In as few digits as a float32 needs, as TF Serving prints it.
        sent = [[float(str(number)) for number in answer["state"]] for answer in answers]
        assert call == 0 or len(sent[0]) == len(states[0])
        states = json.loads(json.dumps(sent, allow_nan=False))
        states = [state if row <= call else [0] for row, state in enumerate(states)]


@pytest.mark.parametrize(
    ("cell", "pooling", "options"),
    [
        ("lstm", "max", {"filters": 5, "stride": 6, "layers": 2, "residual": True}),
        ("lstm_projection", "attention", {"filters": 5, "stride": 11}),
        ("gru", "last", {"filters": 5, "stride": 1, "recurrent_dropout": 0.5}),
        ("ntm", "last", {"filters": 5, "stride": 4, "cell_options": {"memory_size": 5}}),
        ("slstm", "attention", {"layers": 2}),
        ("mingru", "mean", {"filters": 5, "stride": 2}),
    ],
)
def test_numbers_stream(tmp_path, cell, pooling, options):
    rows = readings()
    servable = exported(tmp_path, rows, {"kind": "numbers"}, cell=cell, pooling=pooling, **options)
    assert_streams(servable, rows, lambda steps: {"values": steps})


def test_digits_that_float32_lacks_reach_the_next_chunk(tmp_path):
    rows = readings(offset=1.7e15)
    servable = exported(tmp_path, rows, {"kind": "numbers"}, cell="elman", pooling="last")
    assert servable.signature("step").inputs["values"].dtype == np.float64
    assert_streams(servable, rows, lambda steps: {"values": steps})


@pytest.mark.parametrize(("tokens", "pooling"), [("word", "max"), ("char", "attention")])
def test_text_streams_with_spaces_at_any_edge(tmp_path, tokens, pooling):
    training = [(text,) for text in TEXTS[:3]]
    servable = exported(tmp_path, training, {"kind": "text", "tokens": tokens}, pooling=pooling)
    joint = "" if tokens == "char" else " "
    rows = [text.split(joint) if joint else list(text) for text in TEXTS]
    assert_streams(servable, rows, lambda pieces: {"x": joint.join(pieces)})


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("text", {"bidirectional": True}),
        ("numbers", {"bidirectional": True, "pooling": "last", "filters": 5, "stride": 6}),
        ("numbers", {"cell": "ntm", "pooling": "attention", "cell_options": {"memory_size": 5}}),
    ],
)
def test_the_compiled_core_takes_over_and_ignores_other_rows(tmp_path, until, kind, options):
    instances = [*TEXTS, "a cat " * 17] if kind == "text" else readings()
    training = [(text,) for text in instances] if kind == "text" else instances
    servable = exported(tmp_path, training, {"kind": kind}, **options)
    compiled, specs = Compiled.of(servable, "serving_default"), servable.signature().inputs

    def probabilities(some):
        answers = answer_rows(checked_rows(some, specs), specs, compiled.run)
        return [answer["probabilities"] for answer in answers]

    sizes = {16, 64} if kind == "text" else {16, 32, 64}
    plain = [answer["probabilities"] for answer in servable.run(instances)]
    np.testing.assert_allclose(probabilities(instances), plain, atol=1e-6)
    until(lambda: compiled.ready == sizes, 120)
    compiled.most_rows = len(instances)
    together = probabilities(instances)
    np.testing.assert_allclose(together, plain, atol=1e-5)
    np.testing.assert_allclose(together, [probabilities([x])[0] for x in instances], atol=1e-6)


def test_the_export_itself_ignores_padding_and_refuses_bad_input(tmp_path):
    servable = exported(tmp_path, readings(), {"kind": "numbers"}, filters=5, stride=4)
    values = np.array([[[1, 2], [3, 4], [np.inf, 9]], [[5, 6], [-np.inf, 9], [9, np.nan]]], "f4")
    start = np.zeros((2, 1), "f4")

    def step(length, state, signature="step"):
        feeds = {"values": values, "length": np.array(length, "i4"), "state": state}
        return servable.signature(signature).run(feeds)

    state = step([2, 1], start)["state"]
    probabilities = step([1, 0], state)["probabilities"]

    wholes = servable.run([[[1, 2], [3, 4], [1, 2]], [[5, 6]]])
    np.testing.assert_allclose(probabilities, [w["probabilities"] for w in wholes], atol=1e-5)
    with pytest.raises(InputError, match="A value is infinite"):
        step([2, 2], start)
    with pytest.raises(InputError, match="A value is infinite"):
        step([3, 1], start, "serving_default")
    with pytest.raises(InputError, match="length must be from 0"):
        step([-1, 1], start)
    values = values[..., :1]  # Which would be spread over both channels.
    with pytest.raises(InputError, match="not compatible"):
        step([1, 1], start, "serving_default")
    with pytest.raises(InputError, match="state must be"):
        servable.predict([{"values": [[1, 2]], "state": state[0, 1:]}], "step")


@pytest.mark.parametrize(
    ("columns", "bidirectional", "reason"),
    [
        (["x"], True, "It is bidirectional"),
        (["subject", "body"], False, "several text columns"),
        (["State"], False, "Rename the column"),
    ],
)
def test_a_model_without_step_says_why(columns, bidirectional, reason):
    inputs = [(text,) * len(columns) for text in TEXTS]
    task, _ = task_for(inputs, {"kind": "text", "input": columns}, bidirectional=bidirectional)
    assert reason in task.no_step
    assert list(task.endpoints(task.build_model())) == ["serving_default"]
