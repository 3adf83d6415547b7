"""Each language task from a submitted job to its answers, over REST and gRPC and on files."""

import random

import grpc
import numpy as np
import pytest
import tensorflow as tf
from language import sentences, write_records
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

import recurra

SMALL = {"units": 32, "embedding": 16}


def assert_takes_odd_texts(service, name):
    assert len(service.predict(name, ["", "qqq 😀 zzz", "a " * 10_000])) == 3
    url = f"{service.urls['models']}/v1/models/{name}:predict"
    reply = service.http.post(url, json={"instances": ["word " * 10_000]})
    assert reply.status_code == 400
    assert "the limit is 20,000" in reply.text


def test_a_tagger_finds_unseen_names_by_their_spelling(trained, service, tmp_path, write):
    data = {"input": "tokens", "target": "tags", "vectors": write("a.vec", "and 1 2\nnear 2 1\n")}
    data["train"] = write_records(tmp_path / "train.jsonl", sentences(400))
    data["test"] = write_records(tmp_path / "test.jsonl", sentences(50, seed=1))
    result, client = trained("names", "tag", data, epochs=12, learning_rate=0.01)
    assert result["metrics"]["test_span_f1"] > 0.95
    assert "test_confusion_matrix.png" in service.artifacts(result)

    texts = ["and  Akson Bilson, Moraburg saw", ["saw", "Ilburg", "and", "Dason", ","], ""]
    raw, given, empty = served = service.predict("names", texts)
    assert raw["span_texts"] == ["Akson Bilson", "Moraburg"]
    assert raw["span_starts"] == [5, 19]
    assert given["tags"] == ["O", "B-LOC", "O", "B-PER", "O"]
    assert empty["tags"] == []
    assert [row["span_labels"] for row in client.predict(texts)] == [
        r["span_labels"] for r in served
    ]
    assert_takes_odd_texts(service, "names")

    request = predict_pb2.PredictRequest(model_spec={"name": "names"})
    request.inputs["text_or_tokens"].CopyFrom(tf.make_tensor_proto([texts[0], "and"]))
    with grpc.insecure_channel(service.urls["grpc"].rpartition("/")[2]) as channel:
        reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request)
    assert tf.make_ndarray(reply.outputs["span_labels"]).tolist() == [[b"PER", b"LOC"], [b"", b""]]

    scores = service.report("evaluate", "names", data["test"])["metrics"]
    assert scores["span_f1"] == result["metrics"]["test_span_f1"]
    assert "Moraburg (LOC)" in service.run("predict", "names", write("a.txt", texts[0])).stdout


def test_frames_of_one_long_recording_are_tagged_and_streamed(trained, service, write):
    rng = np.random.default_rng(0)
    is_faulty = np.repeat(rng.random(500) < 0.15, 50)
    readings = np.where(rng.random(25_000) < 0.05, np.nan, rng.normal(3 * is_faulty))
    tags = np.where(rng.random(25_000) < 0.01, "", np.where(is_faulty, "fault", "fine"))
    rows = (f"{value:.2f},{tag}" for value, tag in zip(readings, tags, strict=True))
    path = write("pump.csv", "\n".join(["pressure,state", *rows]))
    data = {"train": path, "input": "pressure", "target": "state"}
    model = {"units": 8, "bidirectional": False}
    options = {"epochs": 20, "learning_rate": 0.03, "class_weights": "balanced"}
    result, client = trained("pump", "tag", data, model, **options)
    assert result["metrics"]["validation_macro_f1"] > 0.93
    assert "validation_timeline.png" in service.artifacts(result)
    with client.stream() as stream:
        assert [stream.send([level] * 9)["tags"][-1] for level in (0, 3)] == ["fine", "fault"]
    (whole,) = recurra.load("pump").predict([readings])
    assert np.mean((np.array(whole["tags"]) == "fault") == is_faulty) > 0.97


def test_a_language_model_writes_for_a_label_and_streams(trained, service, tmp_path):
    rng, words = random.Random(0), {"pet": ["Cat", "Dog"], "tool": ["Saw", "Axe"]}
    records = [
        {"text": f"{rng.choice(words[kind])} and {rng.choice(words[kind]).lower()}.", "kind": kind}
        for kind in list(words) * 200
    ]
    data = {
        "train": write_records(tmp_path / "a.jsonl", records),
        "input": "text",
        "static": "kind",
    }
    result, client = trained("pairs", "generate", data, epochs=30, learning_rate=0.02)
    # Two free choices, in twelve characters and the end.
    assert result["metrics"]["validation_cross_entropy"] == pytest.approx(np.log(4) / 13, abs=0.03)
    assert "samples.csv" in service.artifacts(result)
    requests = [{"text": "", "kind": "tool", "seed": seed, "top_p": 0.9} for seed in range(30)]
    written = {row["text"] for row in client.predict(requests, "sample")}
    assert written == {f"{a} and {b}." for a in ("Saw", "Axe") for b in ("saw", "axe")}
    for state in ("server", "client"):
        with client.stream(state) as stream:
            chunks = ["Cat and d", "", "", ""]
            sent = [stream.send({"text": each, "kind": "pet", "top_k": 1}) for each in chunks]
        assert [row["text"] for row in sent] == [*"og.", ""]
        assert sent[-1]["has_ended"]


def test_a_running_text_is_learnt_and_then_grown_from(trained, service, write):
    data = {"train": write("a.txt", "One, two,\n  three!\n\n" * 600), "tokens": "word"}
    options = {"epochs": 30, "learning_rate": 0.02, "truncate_every": 16}
    result, _ = trained("verse", "generate", data, SMALL | {"weight_dropout": 0.2}, **options)
    assert result["metrics"]["validation_perplexity"] < 1.3
    assert service.predict("verse", ["One, two"])[0]["text"].startswith(",\n  three!\n\nOne, two")
    assert_takes_odd_texts(service, "verse")
    scores = service.report("evaluate", "verse", write("b.md", "three! One," * 50))["metrics"]
    assert scores["perplexity"] > 3
    data = {"train": write("c.txt", "One, two,\n  three!\n\nFour\n" * 600)}
    result, _ = trained("verse", "generate", data, {}, warm_start="verse", **options)
    assert result["metrics"]["validation_perplexity"] < 1.3
    # The new word comes just where the live version's text has another.
    assert (result["comparison"]["scores"][0]["rows"], result["live"]) == ("relearnt", False)
    (answer,) = recurra.load("verse", 2).predict(["One, two"])
    assert answer["text"].startswith(",\n  three!\n\nFour\nOne")


def test_a_translator_reverses_words(trained, service, tmp_path, write):
    rng, words = random.Random(0), {"un": "One", "deux": "Two", "trois": "Three", "été": "Summer"}
    sources = [rng.choices(list(words), k=rng.randint(1, 5)) for _ in range(1500)]
    write("a.en", "".join(" ".join(words[w] for w in each[::-1]) + "\n" for each in sources))
    train = write("a.fr", "".join(" ".join(each) + "\n" for each in sources))
    data = {"train": train, "input": "fr", "target": "en", "target_tokens": "subword"}
    model = SMALL | {"dropout": 0.0}
    result, client = trained("reverse", "translate", data, model, epochs=20, learning_rate=0.01)
    assert result["metrics"]["validation_exact_match"] > 0.9
    assert {"attention_1.png", "validation_samples.csv"} <= service.artifacts(result)
    (answer,) = service.predict("reverse", ["un e\u0301te\u0301 trois"])
    (greedy,) = client.predict([{"fr": "un été trois", "beam_size": 1}], "search")
    assert answer["text"] == greedy["text"] == "Three Summer One"
    assert_takes_odd_texts(service, "reverse")
    assert "Two One" in service.run("predict", "reverse", write("new.txt", "un deux\n")).stdout


def test_a_translator_reads_numbers(trained, tmp_path):
    rng = np.random.default_rng(0)
    records = [
        {
            "signal": rng.normal(levels.repeat(30), 0.1).tolist(),
            "said": "".join("_-^"[n] for n in levels),
        }
        for levels in (rng.integers(3, size=rng.integers(1, 4)) for _ in range(600))
    ]
    data = {"train": write_records(tmp_path / "a.jsonl", records), "input": "signal"}
    model = SMALL | {"attention": "additive", "dropout": 0.0, "stride": 9}
    _, client = trained(
        "levels", "translate", data | {"target": "said"}, model, epochs=25, learning_rate=0.01
    )
    assert client.predict([[2.0] * 30 + [0.0] * 30])[0]["text"] == "^_"


def test_a_classifier_gives_several_labels(trained, service, tmp_path, write):
    rng, topics = random.Random(0), {"apple": "fruit", "cat": "pets", "saw": "tools"}
    texts = [rng.choices([*topics, "the", "my", "old"], k=rng.randint(1, 5)) for _ in range(500)]
    records = [{"x": " ".join(t)} | {y: w in t for w, y in topics.items()} for t in texts]
    data = {
        "train": write_records(tmp_path / "a.jsonl", records),
        "input": "x",
        "tokens": "subword",
    }
    result, _ = trained(
        "several", "classify", data | {"target": [*topics.values()]}, learning_rate=0.02
    )
    assert result["metrics"]["validation_micro_f1"] > 0.95
    answers = service.predict("several", ["my cat saw", "the old"])
    assert [answer["labels"] for answer in answers] == [["pets", "tools"], []]
    assert service.report("evaluate", "several", data["train"])["metrics"]["micro_f1"] > 0.95
    assert "pets, tools" in service.run("predict", "several", write("a.txt", "cat saw")).stdout
