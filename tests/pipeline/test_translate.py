"""The search of `translate`, against the scores that training gives to whole texts."""

from dataclasses import asdict
from itertools import product

import keras
import numpy as np
import pytest
import tensorflow as tf
from language import exported, write_records

from recurra.data.examples import Example
from recurra.data.table import Place
from recurra.errors import InputError
from recurra.pipeline.interface import Interface
from recurra.pipeline.job_file import load_job
from recurra.pipeline.lineage import Lineage, Rows
from recurra.pipeline.tasks.translate import examples
from recurra.pipeline.tasks.translate.results import score
from recurra.pipeline.tasks.translate.search import search
from recurra.pipeline.training.trainer import Trainer
from recurra.pipeline.training.warm_start import WarmStart

SOURCES = ["a b c", "c", "b b a a c b", "unknown words"]
MODELS = {
    "multiplicative": {},
    "additive": {"cell": "gru", "decoder_layers": 1, "tied": False},
    "none": {"cell": "ntm", "cell_options": {"memory_size": 4, "memory_width": 3}},
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("translate")
    records = [{"from": f"{n % 3 * 'a '}b c", "to": "xy" * (n % 3) + "x"} for n in range(20)]
    data = {"input": "from", "target": "to", "input_tokens": "word", "target_tokens": "char"}
    data["train"] = write_records(folder / "a.jsonl", records)
    return exported(
        folder / "1", "translate", data, attention=request.param, **MODELS[request.param]
    )


def read(model, texts):
    _, network, trainer, _ = model
    steps, mask = trainer.feature.encode({"from_": tf.constant(texts)})
    return network.read({"steps": steps, "mask": mask})


def forced(model, source, texts):
    """The log-probabilities of all tokens at each step, and of each text with its end."""
    _, network, _, task = model
    targets = task.targets([Example(Place("a", 1), None, [text]) for text in texts])
    ids = keras.utils.pad_sequences([row[:, 0] for row in targets], padding="post")
    mask = np.arange(ids.shape[1]) <= np.array(list(map(len, texts)))[:, None]
    logits, _ = network.forced(read(model, [source] * len(texts)), ids, tf.constant(mask))
    steps = tf.nn.log_softmax(logits).numpy()
    return steps, (np.take_along_axis(steps, ids[..., None], 2)[..., 0] * mask).sum(1)


@pytest.mark.parametrize("penalty", [0.0, 2.0])
def test_enough_beams_find_the_best_of_all_texts(model, penalty):
    texts = ["".join(each) for size in range(3) for each in product("xy", repeat=size)]
    options = {"beam_size": tf.fill([4], 7), "length_penalty": tf.fill([4], penalty)}
    ids, totals = search(model[1], read(model, SOURCES), options, tf.fill([4], 2))
    for source, row, total in zip(SOURCES, ids.numpy(), totals.numpy(), strict=True):
        _, expected = forced(model, source, texts)
        best = np.argmax(expected / (1.0 + np.array(list(map(len, texts)))) ** penalty)
        assert "".join(" ?xy"[each] for each in row).strip() == texts[best]
        assert total == pytest.approx(expected[best], abs=1e-4)


def test_one_beam_is_greedy_and_no_row_depends_on_its_batch_mates(model):
    servable = model[0]
    requests = [{"from_": text, "beam_size": size} for text in SOURCES for size in (1, 3, 10)]
    for request, answer in zip(requests, servable.predict(requests, "search"), strict=True):
        assert servable.predict([request], "search")[0]["text"] == answer["text"]
        (steps,), (total,) = forced(model, request["from_"], [answer["text"]])
        assert answer["log_probability"] == pytest.approx(total, abs=1e-4)
        if request["beam_size"] == 1:
            assert "".join("xy"[each] for each in steps[:-1, 2:].argmax(1)) == answer["text"]


def test_an_empty_source_gets_an_empty_text_and_a_wrong_option_an_error(model):
    assert model[0].predict([" "])[0]["text"] == ""
    with pytest.raises(InputError, match="beam_size must be from 1 to 10"):
        model[0].predict([{"from_": "a", "beam_size": 0}], "search")


def test_scores_of_a_text_with_one_wrong_word():
    truth = [Example(Place("a", 1), None, [text]) for text in ("a b c d e", "f  g h e\u0301")]
    scores = score(truth, [{"text": "a b c d x"}, {"text": "f g h é"}])
    assert scores["exact_match"] == 0.5
    assert scores["bleu"] == pytest.approx(100 * (8 / 9 * 6 / 7 * 4 / 5 * 2 / 3) ** 0.25)


def test_a_warm_start_keeps_what_was_learnt_and_grows_to_new_tokens(tmp_path):
    def planned_on(letters, warm_start):
        records = [{"x": f"{a}{b}", "y": f"{b}{a}"} for a in letters for b in letters]
        data = {"train": write_records(tmp_path / letters, records), "format": "jsonl"}
        data |= {"input": "x", "target": "y", "tokens": "char"}
        job = load_job({"name": "a", "task": "translate", "data": data, "model": {"units": 6}})
        splits = examples.read(job)
        trainer = Trainer(job, splits, warm_start and WarmStart("a/1", warm_start, job, splits))
        job, task = trainer.plan(job)
        return trainer, job, task, trainer.first_model(job, task)

    def logits(trainer, network):
        steps, mask = trainer.feature.encode({"x": tf.constant(["cab"])})
        source = network.read({"steps": steps, "mask": mask})
        return network.forced(source, tf.constant([[2, 3, 0]]), tf.ones([1, 3], tf.bool))[0]

    trainer, job, task, network = planned_on("abc", None)
    network.set_weights([weight + 0.1 for weight in network.get_weights()])
    start = {"keys": job.model_dump(mode="json"), "feature": trainer.feature.state}
    start |= {"task": task.state, "interface": asdict(Interface.of(job, trainer.splits))}
    rows = Rows(trainer.splits.train.fingerprints, trainer.splits.validation)
    (lineage := Lineage(tmp_path)).write(start, network.get_weights(), rows)
    grown, _, _, larger = planned_on("zyxcba", lineage)
    assert logits(grown, larger).shape == (1, 3, 8)
    np.testing.assert_allclose(logits(grown, larger)[..., :5], logits(trainer, network), atol=1e-4)
