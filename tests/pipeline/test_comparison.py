"""When a new model counts as clearly worse, with real exports whose answers are looked up."""

from dataclasses import asdict, replace

import pytest
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.splits import Splits
from recurra.data.table import Place
from recurra.pipeline.comparison import Contender, as_markdown, compare
from recurra.pipeline.home import Home
from recurra.pipeline.interface import Interface
from recurra.pipeline.job_file import parse_job
from recurra.pipeline.lineage import Lineage, Rows, fingerprints
from recurra.pipeline.tasks.classify.results import lost_outputs
from recurra.serving.export import Endpoint, write_export
from recurra.serving.repository import write_manifest
from recurra.serving.servable import Servable


def rows(numbers):
    return [Example(Place("a", 1), (str(number),), "right") for number in numbers]


@pytest.fixture
def verdict(tmp_path):
    def export(name, wrong_below):
        """A model that is wrong on the rows with a number below the given one."""

        def answer(raw):
            is_wrong = tf.strings.to_number(raw["text"]) < wrong_below
            return {
                "label": tf.where(is_wrong, "wrong", "right"),
                "probabilities": tf.ones([tf.size(is_wrong), 1]),
            }

        endpoint = Endpoint({"text": tf.TensorSpec([None], tf.string)}, answer)
        write_export(tmp_path / name, {"serving_default": endpoint}, [])
        return tmp_path / name

    def judge(wrong_below, validation, test=(), live_trained=(), interface=None, **promotion):
        keys = {"name": "a", "task": "classify", "data": {"train": "a.csv"}}
        job = parse_job(keys | {"promotion": {"metric": "accuracy"} | promotion})
        splits = Splits(
            Columns(input="text", kind="text"), rows([-1]), rows(validation), rows(test)
        )
        manifest = {"inputs": ["text"], "job_id": "live", "legend": {"classes": ["right"]}}
        manifest["interface"] = asdict(Interface.of(job, splits)) | (interface or {})
        write_manifest(live := export("live", 0), manifest)
        live_rows = Rows(fingerprints(rows(live_trained)), rows(range(5000, 5020)))
        Lineage.of(Home.current(), "live").write({}, [], live_rows)
        new_rows = Rows(fingerprints(rows([-1, *range(5000, 5020)])), splits.validation)
        new = Contender(Servable(export("new", wrong_below)), manifest, new_rows)
        return compare(job, splits, new, 1, live, Home.current())

    return judge


@pytest.mark.parametrize(
    ("wrong", "count", "promotion", "is_held"),
    [
        (2, 20, {}, False),  # Within the noise of so few rows.
        (8, 20, {}, True),
        (15, 1000, {}, False),  # Certain, but slight.
        (30, 1000, {}, True),
        (15, 1000, {"margin": 0.01}, True),
        (8, 20, {"margin": 0.5}, False),
    ],
)
def test_the_margin(verdict, wrong, count, promotion, is_held):
    found = verdict(wrong, range(count), **promotion)
    score = found["scores"][0]
    assert (score["new"], score["live"]) == (pytest.approx(1 - wrong / count), 1)
    assert (found["objection"] is not None) == is_held


def test_the_default_margin_is_two_standard_errors_of_a_proportion(verdict):
    score = verdict(8, range(20))["scores"][0]
    assert score["margin"] == pytest.approx(2 * (0.4 * 0.6 / 19) ** 0.5)


def test_rows_that_either_model_trained_on_do_not_count(verdict):
    found = verdict(50, range(100), test=[-1, *range(40, 70)], live_trained=range(50))
    assert [(s["rows"], s["count"], s["new"]) for s in found["scores"]] == [
        ("validation", 50, 1),
        ("test", 20, 1),
    ]


def test_without_rows_that_neither_saw_each_is_scored_on_its_own(verdict):
    relearnt, score = verdict(15, range(30), live_trained=range(30))["scores"]
    assert (relearnt["count"], relearnt["is_worse"]) == (20, False)
    assert (score["rows"], score["new"], score["live"], score["is_worse"]) == ("own", 0.5, 1, True)


def test_a_loss_on_rows_that_the_new_model_trained_on_counts(verdict):
    found = verdict(6000, range(7000, 7030), live_trained=range(7000, 7030))
    assert [(s["rows"], s["is_worse"]) for s in found["scores"]] == [
        ("relearnt", True),
        ("own", False),
    ]


@pytest.mark.parametrize(
    ("names", "fits"), [("xy", True), ("ab", True), ("", True), ("yx", False), ("yz", False)]
)
def test_channels_may_be_renamed_but_not_moved(names, fits):
    live = Interface("transduce", ["x", "y"], 2, ["x", "y"], 2, {})
    assert live.fits(replace(live, inputs=list(names))) == fits
    assert live.fits(replace(live, targets=list(names))) == fits
    assert not live.fits(replace(live, static={"age": "number"}))


def test_a_lost_class_is_an_objection_and_a_new_one_is_not():
    assert "such as 'b'" in lost_outputs({"classes": ["a", "c"]}, {"classes": ["a", "b"]})
    assert lost_outputs({"classes": ["a", "b", "c"]}, {"classes": ["a", "b"]}) is None


def test_a_label_stays_text_in_the_runs_description():
    comparison = {"live_version": 1, "scores": [], "objection": "it lacks ![a](b) <img>"}
    assert "it lacks &#33;&#91;a&#93;&#40;b&#41; &#60;img&#62;." in as_markdown(comparison)


def test_a_model_that_takes_other_requests_is_held_back(verdict):
    objection = verdict(0, range(20), interface={"channels": 3})["objection"]
    assert "made to classify one text" in objection
    assert "expect to classify 3-channel numbers" in objection
