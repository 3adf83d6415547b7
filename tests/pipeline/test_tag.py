"""Schemes, scores and signatures of `tag`."""

from itertools import product

import numpy as np
import pytest
from language import exported, planned, sentences, write_records
from seqeval.metrics.sequence_labeling import get_entities

from recurra.data.examples import Example
from recurra.data.table import Place
from recurra.pipeline.answers import answers
from recurra.pipeline.job_file import load_job
from recurra.pipeline.tasks.tag import examples as tag_examples
from recurra.pipeline.tasks.tag.results import score
from recurra.pipeline.tasks.tag.scheme import illegal_steps, scheme_of
from recurra.serving.adapter import answer_rows, checked_rows, plain
from recurra.serving.compiled import Compiled

LETTERS = {"bio": "BI", "iob1": "BI", "bioes": "BIES"}


def written_as(scheme, spans, length):
    tags, before = ["O"] * length, None
    for label, first, last in spans:
        tags[first : last + 1] = [f"I-{label}"] * (last + 1 - first)
        if scheme != "iob1" or before == (label, first - 1):
            tags[first] = f"B-{label}"
        if scheme == "bioes":
            tags[last] = f"{'S' if first == last else 'E'}-{label}"
        before = label, last
    return tags


@pytest.mark.parametrize("scheme", LETTERS)
def test_a_sequence_is_legal_just_if_it_is_how_its_spans_are_written(scheme):
    tags = ["O", *(f"{letter}-{label}" for letter in LETTERS[scheme] for label in "XY")]
    legal = []
    for sequence in map(list, product(tags, repeat=4)):
        is_legal = written_as(scheme, get_entities(sequence), 4) == sequence
        assert (not illegal_steps(sequence, scheme)) == is_legal, sequence
        legal += [sequence] * is_legal
    assert scheme_of(legal) == scheme


def test_a_compiled_tagger_answers_as_the_plain_one(tmp_path, until):
    data = {"train": write_records(tmp_path / "a.jsonl", sentences(20)), "input": "tokens"}
    servable, *_ = exported(tmp_path / "1", "tag", data | {"target": "tags"}, 1.0)
    compiled, specs = Compiled.of(servable, "serving_default"), servable.signature().inputs
    rows = checked_rows(["and Akson near Ilburg", ""], specs)
    answer_rows(rows, specs, compiled.run)
    until(lambda: compiled.ready, 60)
    compiled.most_rows = 2
    for some in (rows[:1], rows):
        fast, slow = (
            plain(answer_rows(some, specs, f.run)) for f in (compiled, servable.signature())
        )
        assert fast[0]["confidences"] == pytest.approx(slow[0]["confidences"], abs=1e-4)
        assert [row["span_texts"] for row in fast] == [row["span_texts"] for row in slow]


def test_parts_of_speech_have_no_scheme():
    assert scheme_of([["S", "I", "NOUN", "B", "VERB", "O", "E"]]) == "none"


def test_an_illegal_sequence_is_reported_and_not_learnt(tmp_path):
    records = [{"tokens": ["in", "Old", "Town", "."], "tags": ["O", "I-LOC", "B-PER", "O"]}]
    train = write_records(tmp_path / "a.jsonl", [*records, *sentences(30)])
    other = write_records(tmp_path / "b.jsonl", sentences(5, 1))
    data = {"train": train, "validation": other, "input": "tokens", "target": "tags"}
    trainer, job, task = planned("tag", data)
    (finding,) = tag_examples.findings(job, trainer.splits)
    assert "line 1: 'I-LOC', at token 2 ('Old'), cannot follow 'O' in BIO" in finding
    assert np.isnan(task.targets(trainer.splits.train[:1])[0][:, 0]).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(("scheme", "crf"), [("bio", True), ("iob1", False), ("bioes", True)])
def test_any_weights_give_legal_tags_and_the_spans_that_they_mark(tmp_path, scheme, crf):
    records = [
        record
        | {"tags": written_as(scheme, get_entities(list(record["tags"])), len(record["tags"]))}
        for record in sentences(40)
    ]
    data = {"train": write_records(tmp_path / "a.jsonl", records), "input": "tokens"}
    servable, *_ = exported(tmp_path / "1", "tag", data | {"target": "tags"}, 1.0, crf=crf)
    texts = [" é  " + "  ".join(record["tokens"]) for record in records] + ["", " ", "zzz"]
    found = servable.predict(texts)
    assert sum(answer["span_count"] for answer in found) > 10
    for text, answer in zip(texts, found, strict=True):
        tags, starts, ends = answer["tags"], answer["starts"], answer["ends"]
        assert answer["tokens"] == text.split()
        assert written_as(scheme, get_entities(tags), len(tags)) == tags
        assert list(
            zip(
                *(answer[f"span_{k}"] for k in ("labels", "texts", "starts", "confidences")),
                strict=True,
            )
        ) == [
            (label, text[starts[a] : ends[b]], starts[a], min(answer["confidences"][a : b + 1]))
            for label, a, b in get_entities(tags)
        ]
    assert [row["tags"] for row in servable.predict([t.split() for t in texts])] == [
        answer["tags"] for answer in found
    ]


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("frames"), np.random.default_rng(0)
    rows = (f"{rng.normal():.3f},{'' if n % 7 else 1},{'ab'[n // 20 % 2]}" for n in range(400))
    (folder / "a.csv").write_text("\n".join(["x,y,doing", *rows]))
    data = {"train": str(folder / "a.csv"), "input": ["x", "y"], "target": "doing"}
    return exported(folder / "1", "tag", data, 0.2, bidirectional=False)


def test_the_end_of_a_lone_recording_is_held_out_and_windows_cover_the_rest(frames):
    _, _, trainer, task = frames
    train, validation = trainer.splits.train, trainer.splits.validation
    assert [len(each[0].target) for each in (train, validation)] == [360, 40]
    windows, _ = task.rows([np.arange(360)], task.targets(train))
    assert max(map(len, windows)) == 128
    assert set(np.concatenate(windows)) == set(range(360))


def test_a_stream_of_frames_equals_one_call(frames):
    servable, values = frames[0], np.random.default_rng(1).normal(size=(30, 2))
    values[::4, 0], state, confidences = np.nan, None, []
    for chunk in np.split(values, [1, 1, 9]):
        (answer,) = servable.run([{"values": chunk, "state": state}], "step")
        state, confidences = answer["state"], [*confidences, *answer["confidences"]]
    np.testing.assert_allclose(confidences, servable.run([values])[0]["confidences"], atol=1e-5)


def test_a_recording_over_the_limit_is_answered_in_windows(frames):
    servable, values = frames[0], np.random.default_rng(1).normal(size=(40_000, 2))
    short, long = answers(servable, {"is_windowed": True}, [values[:9], values], "serving_default")
    (whole,) = servable.signature().run(
        {"values": values[None].astype("float32"), "length": np.int32([40_000])}
    )["confidences"]
    assert (short["length"], long["length"], len(long["tags"])) == (9, 40_000, 40_000)
    np.testing.assert_allclose(long["confidences"], whole, atol=1e-4)


def test_steps_and_events_are_scored_where_there_are_tags():
    truth, predicted = "aaaabbbb..cc", "aaabbabbccac"
    example = Example(Place("a", 1), np.zeros((12, 1)), [tag.strip(".") for tag in truth])
    scores = score([example], [{"tags": list(predicted)}])
    assert scores["accuracy"] == 0.7
    # Only the first of 3 true events is found, among 6 predicted ones.
    assert (scores["event_recall"], scores["event_precision"]) == (1 / 3, 1 / 6)


def test_a_span_counts_only_if_it_is_whole():
    example = Example(Place("a", 1), ("",), ["B-X", "L-X", "O", "U-Y"])
    answer = {"tags": ["U-X", "O", "O", "U-Y"], "tokens": [], "span_count": 2}
    assert score([example], [answer])["span_f1"] == 0.5


def test_wnut17_has_its_sentences_and_no_illegal_one(shared_data):
    folder = shared_data("wnut17")
    names = {"train": "wnut17train.conll", "validation": "*.dev.conll", "test": "*.annotated"}
    job = load_job({"name": "a", "task": "tag", "data": {k: folder / v for k, v in names.items()}})
    splits = tag_examples.read(job)
    assert list(map(len, splits.by_name().values())) == [3394, 1009, 1287]
    assert tag_examples.findings(job, splits) == []
