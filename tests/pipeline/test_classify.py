import pytest

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.splits import Splits
from recurra.data.table import Place
from recurra.errors import InputError
from recurra.pipeline.job_file import parse_job
from recurra.pipeline.tasks.classify import defaults, examples, results


def labelled(labels):
    return [Example(Place("a.csv", line), ("",), label) for line, label in enumerate(labels, 2)]


def job(**sections):
    return parse_job({"name": "toy", "task": "classify", "data": {"train": "a.csv"}} | sections)


def splits(train, validation="", test=""):
    return Splits(Columns(kind="numbers"), *map(labelled, (train, validation, test)))


def test_scores():
    answers = [{"label": label, "probabilities": [1.0]} for label in "aabb"]
    found = results.score(labelled("aaab"), answers)
    expected = {"accuracy": 3 / 4, "macro_f1": (4 / 5 + 2 / 3) / 2, "calibration_error": 1 / 4}
    assert found == pytest.approx(expected)


def test_any_label_can_be_drawn(tmp_path):
    labels = ["$\\nonsense{$", "x" * 500]
    results.draw(labelled(labels), [{"label": label} for label in labels], tmp_path, "test")
    assert (tmp_path / "test_confusion_matrix.png").read_bytes().startswith(b"\x89PNG")


def test_a_few_unseen_labels_warn_and_only_unseen_ones_stop_the_job():
    (finding,) = examples.findings(None, splits("ab", "ab", "abzz"))
    assert "2 test records" in finding
    assert "a.csv, line 4: training lacks the label 'z'" in finding
    with pytest.raises(InputError, match="No test record has a label that training has"):
        examples.prepare(job(), splits("ab", "ab", "AB"))


def test_labels_that_are_spelt_nearly_alike_warn():
    (finding,) = examples.findings(None, splits(["Card", "card.", "cash"], ["cash"]))
    assert "'Card' and 'card.' are separate classes" in finding


def test_a_whole_number_is_one_class_however_it_is_spelt():
    prepared = examples.prepare(job(), splits(["1", "1.0", "2.0", "2.5"], ["1.0", "2"]))
    assert examples.classes_of(prepared.train) == ["1", "2.0", "2.5"]
    assert examples.classes_of(prepared.validation) == ["1", "2.0"]


def test_a_model_no_better_than_the_commonest_class_warns():
    validation = labelled("a" * 80 + "b" * 20)
    (finding,) = results.findings(validation, {"accuracy": 0.82})
    assert "always answering 'a' (80%)" in finding
    assert results.findings(validation, {"accuracy": 0.9}) == []


def test_defaults_follow_the_data_and_yield_to_the_job():
    small, large = splits("ab" * 16, "ab" * 2), splits("ab" * 5000, "ab" * 500)
    few = defaults.resolve(job(), small, [480] * 32)
    many = defaults.resolve(job(), large, [20] * 10_000)
    assert few.training.epochs > many.training.epochs
    assert (few.model.stride, many.model.stride) == (10, 1)
    assert (few.training.tolerance, many.training.tolerance) == (0.5, 0)
    chosen = defaults.resolve(job(model={"dropout": 0}, training={"patience": 2}), small, [9])
    assert (chosen.model.dropout, chosen.training.patience, chosen.training.tolerance) == (0, 2, 0)
