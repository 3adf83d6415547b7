"""Sampling, scoring, streams and carried state of `generate`."""

import numpy as np
import pytest
import tensorflow as tf
from language import exported, planned, write_records

from recurra.errors import InputError
from recurra.pipeline.job_file import load_job
from recurra.pipeline.tasks.generate.sampling import choose
from recurra.serving.export import write_export
from recurra.serving.servable import Servable

VERSE = "To be, or not to be:\n\n  that is the question.\n" * 30


@pytest.fixture(
    scope="module", params=["running characters", "conditioned subwords", "conditioned words"]
)
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generate")
    if request.param == "running characters":
        (folder / "a.txt").write_text(VERSE)
        return exported(folder / "1", "generate", {"train": str(folder / "a.txt")}, layers=2)[0], {}
    records = ({"text": line, "kind": "ab"[len(line) % 2]} for line in VERSE.split("\n"))
    data = {
        "input": "text",
        "static": "kind",
        "tokens": "subword" if "sub" in request.param else "space",
    }
    data["train"] = write_records(folder / "a.jsonl", records)
    return exported(folder / "1", "generate", data, cell="gru", tied=False)[0], {"kind": "a"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.1, 0.4, 0.2, 0.3]),
        ({"temperature": 0.5}, [1 / 30, 16 / 30, 4 / 30, 9 / 30]),
        ({"temperature": 0.0}, [0, 1, 0, 0]),
        ({"top_k": 3}, [0, 4 / 9, 2 / 9, 3 / 9]),
        ({"top_p": 0.65}, [0, 4 / 7, 0, 3 / 7]),
        ({"top_k": 2, "top_p": 0.5}, [0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_as_often_as_the_options_say(options, expected):
    options = {"temperature": 1.0, "top_k": 0, "top_p": 1.0} | options
    columns = {
        k: np.full(1000, v, "int64" if k == "top_k" else "float32") for k, v in options.items()
    }
    logits = tf.math.log(tf.constant([[0.1, 0.4, 0.2, 0.3]] * 1000))
    drawn = choose(logits, columns, tf.range(0.5, 1000) / 1000)
    np.testing.assert_allclose(np.bincount(drawn, minlength=4) / 1000, expected, atol=0.002)


def test_a_seed_gives_one_text_whatever_the_batch_mates(model):
    servable, static = model
    requests = [static | {"text": "To " * n, "seed": n % 3, "max_tokens": 5 * n} for n in range(6)]
    together = servable.predict(requests, "sample")
    assert together == [servable.predict([each], "sample")[0] for each in requests]
    assert together[0]["text"] == ""
    assert len({row["text"] for row in together}) > 3


def test_a_stream_token_by_token_equals_one_call(model):
    servable, static = model
    options, state, text = static | {"seed": 5, "temperature": 1.0}, None, ""
    chunks = [{"text": "To be,", "max_tokens": 0}, {"text": " or"}, *[{"text": ""}] * 11]
    for chunk in chunks:
        (answer,) = servable.predict([options | chunk | {"state": state}], "step")
        state, text = answer["state"], text + answer["text"]
    (whole,) = servable.predict([options | {"text": "To be, or", "max_tokens": 12}], "sample")
    assert text == whole["text"] != ""


def test_texts_are_drawn_as_often_as_their_score_says(tmp_path):
    train = write_records(tmp_path / "a.jsonl", [{"text": "ab" * n} for n in range(1, 20)])
    data, texts = {"train": train, "input": "text"}, ["", "a", "b", "ab", "ba", "?"]
    _, network, trainer, task = exported(tmp_path / "1", "generate", data)
    network.embedding.bias.assign_add([0, -100, 0, 0])  # The unknown token is never drawn.
    write_export(tmp_path / "2", task.endpoints(network), trainer.feature.resources)
    servable = Servable(tmp_path / "2")
    assert [row["tokens"] for row in servable.run(texts, "score")] == [1, 2, 2, 3, 3, 2]
    requests = [{"text": "", "seed": n, "temperature": 1, "max_tokens": 4} for n in range(8000)]
    drawn = [row["text"] for row in servable.run(requests, "sample")]
    expected = np.exp([row["log_probability"] for row in servable.run(texts, "score")])
    np.testing.assert_allclose([drawn.count(t) / 8000 for t in texts], expected, atol=0.015)


@pytest.mark.parametrize("option", [{"temperature": -1}, {"top_p": 2}, {"max_tokens": 2**32 + 1}])
def test_an_option_out_of_range_is_refused(model, option):
    servable, static = model
    with pytest.raises(InputError, match="top_p from 0 to 1, and max_tokens from 0 to 4,000"):
        servable.predict([static | {"text": "To"} | option], "sample")


def test_two_windows_with_carried_state_score_as_one(write):
    data, model = {"train": write("a.txt", VERSE)}, {"units": 6, "embedding": 4}
    trainer, job, task = planned("generate", data, model=model, training={"truncate_every": 5})
    network = trainer.first_model(job, task)
    first, second = trainer.batches(job, task)[0].from_step(0).take(2)
    network.carried.assign((before := network(first))["state"])
    both = first | {k: tf.concat([first[k], second[k]], 1) for k in ("steps", "mask", "target")}
    goes_on = ~second["is_new"]
    in_turn = before["loss"] + network(second)["loss"]
    np.testing.assert_allclose(in_turn[goes_on], network(both)["loss"][goes_on], rtol=1e-6)


def test_a_bidirectional_model_is_refused(write):
    keys = {"name": "a", "task": "generate", "data": {"train": write("a.txt", VERSE)}}
    with pytest.raises(InputError, match="bidirectional model would simply read"):
        load_job(keys, ["model.bidirectional=true"])
