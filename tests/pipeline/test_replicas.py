"""Every task on two logical devices, against one device that compiles its step as a TPU does."""

import random

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from language import planned, sentences, write_records
from media_files import HERTZ, beeps, midi, wav

from recurra.models.front_ends import TokenDropout
from recurra.pipeline.tasks import task_names
from recurra.pipeline.training.devices import Devices, choose_devices
from recurra.pipeline.training.steps import Steps

CLIP_NORM = 0.01
ROWS = 7  # Which two do not divide.


def numbers(write):
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=rng.integers(2, 8)) for _ in range(21)]
    records = [{"x": x.tolist(), "sum": x.sum(), "sums": x.cumsum().tolist()} for x in rows]
    return {"train": write_records(write("a.jsonl", ""), records), "input": "x"}


def words(write):
    rng = random.Random(0)
    texts = ["".join(rng.choices("abc", k=rng.randint(2, 7))) for _ in range(21)]
    records = [{"x": text, "first": text[0], "back": text[::-1]} for text in texts]
    return {"train": write_records(write("a.jsonl", ""), records), "input": "x", "tokens": "char"}


def sounds(write):
    for number, word in enumerate(list(HERTZ) * 7):
        path = write(
            f"a/{word}_{number}.wav", wav(beeps([word], seed=number)[: 2800 - 30 * number])
        )
    return {"train": path.parent, "pattern": "{text}_*"}


def tunes(write):
    for n in range(21):
        notes = [(60 + (n + t) % 5, t / 4, (t + 1) / 4) for t in range(3 + n % 4)]
        path = write(f"a/{n}.mid", midi(notes))
    return {"train": path.parent}


def series(_):
    values = np.sin(np.arange(90)) + np.random.default_rng(0).normal(0, 0.2, 90)
    return {"train": pd.DataFrame({"y": values}), "target": "y", "horizon": 3}


def tagged(write):
    path = write_records(write("a.jsonl", ""), sentences(21))
    return {"train": path, "input": "tokens", "target": "tags"}


CASES = {
    "classify": (words, {"target": "first"}, {}),
    "regress": (numbers, {"target": "sum"}, {"cell": "gru", "filters": 4}),
    "transduce": (numbers, {"target": "sums"}, {}),
    "forecast": (series, {}, {}),
    "tag": (tagged, {"spelling": False}, {"crf": True}),
    "generate a running text": (lambda write: {"train": write("a.txt", "To be.\n" * 300)}, {}, {}),
    "generate music": (tunes, {}, {"cell": "gru", "transpose": 0}),
    "translate": (words, {"target": "back"}, {"decoder_layers": 1}),
    "translate to sound": (
        sounds,
        {"input": "text", "target": "file", "tokens": "char"},
        {"decoder_layers": 1},
    ),
    "transcribe": (
        sounds,
        {"target_tokens": "char"},
        {"augment": False, "filters": 4, "stride": 2},
    ),
}


@pytest.fixture(scope="module")
def two():
    """Only once in a process, as a second strategy's collectives would clash with the first's."""
    devices = choose_devices("cpu")
    assert devices.summary["replicas"] == 2
    return devices


def test_every_task_has_a_case():
    assert {case.split()[0] for case in CASES} == set(task_names())


def after_an_epoch(trainer, job, task, batches, devices, compiled=lambda step: step):
    """Each step's totals, and all variables: the weights, Adam's moments and any carried state."""
    with devices.strategy.scope():
        model = trainer.first_model(job, task)
    for layer in model._flatten_layers():
        if isinstance(layer, TokenDropout):
            layer.rates[:] = 0
    steps = Steps(model, task.scores, devices, batches.element_spec, ROWS, job.training)
    step, rate, seed = compiled(steps.train), tf.constant(1e-3), tf.constant([0, 0])
    totals = [step(batch, rate, seed) for batch in batches]
    return tf.nest.map_structure(float, totals), steps.variables


@pytest.mark.parametrize("case", CASES)
def test_two_replicas_learn_what_one_does_in_a_step_that_compiles_whole(
    case, two, write, monkeypatch
):
    make, keys, model = CASES[case]
    model = {"units": 4, "layers": 1, "bidirectional": False, "dropout": 0} | model
    model |= {} if case == "transduce" else {"embedding": 4}
    training = {"batch_size": ROWS, "clip_norm": CLIP_NORM}
    trainer, job, task = planned(
        case.split()[0], make(write) | keys, model=model, training=training
    )
    train, _ = trainer.batches(job, task)

    batches = train.from_step(0).take(min(train.count, 4))
    later = list(train.from_step(0).take(10 * train.count).as_numpy_iterator())
    assert len({str({name: each.shape for name, each in b.items()}) for b in later}) == 1
    assert tf.string not in [spec.dtype for spec in batches.element_spec.values()]
    if not task.own_batches():
        last = later[train.count - 1]
        assert 0 < last["weight"].sum() < ROWS
        assert len(set(later[0]["mask"].sum(axis=1))) > 1

    got_totals, got = after_an_epoch(trainer, job, task, batches, two)
    # The layers cut no tiles and no lanes for an accelerator.
    tpu = tf.config.PhysicalDevice("/physical_device:TPU:0", "TPU")
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind=None: [] if kind else [tpu])
    whole = tf.function(jit_compile=True, autograph=False)
    totals, wanted = after_an_epoch(trainer, job, task, batches, Devices("tpu"), whole)

    assert got_totals == [pytest.approx(each, rel=1e-3) for each in totals]
    moments = [v.numpy().ravel() for v in wanted if "momentum" in v.name]
    # Without clipping, they would be far larger.
    assert CLIP_NORM / 20 < np.linalg.norm(np.concatenate(moments)) < CLIP_NORM / 2
    for mine, other in zip(got, wanted, strict=True):
        size = 1e-3 * CLIP_NORM if "momentum" in other.name else 0.1
        np.testing.assert_allclose(mine.numpy(), other.numpy(), 1e-2, 1e-3 * size, True, other.name)
