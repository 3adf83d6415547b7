from pathlib import Path

import pytest

from recurra.errors import InputError
from recurra.pipeline.job_file import load_job

JOB = "name: toy\ntask: classify\ndata:\n  train: a.csv\n  input: text\n  target: label\n"


@pytest.fixture
def load(write):
    write("jobs/a.csv", "text,label\nhi,a\n")
    return lambda text, *overrides: load_job(write("jobs/job.yaml", text), overrides)


def test_paths_are_relative_to_the_job_file(load, tmp_path):
    assert load(JOB).data.train == [tmp_path / "jobs" / "a.csv"]


def test_overrides_reach_any_key(load):
    job = load(
        JOB + "model:\n", "training.learning_rate=1e-3", "model.bidirectional=false", "name=7"
    )
    assert (job.training.learning_rate, job.model.bidirectional, job.name) == (0.001, False, "7")


def test_a_job_saved_on_windows_is_the_same(load):
    assert load("\ufeff" + JOB.replace("\n", "\r\n")) == load(JOB)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no job"),
        ("name: !!bool x", "not valid YAML"),
        (JOB + "model: {cell_options: {a: !!binary /w==}}", "a value that JSON cannot"),
        (JOB.replace("target", "traget"), "'data.traget'. Did you mean 'data.target'"),
        (JOB + "epochs: 3", "Did you mean 'training.epochs'"),
        (JOB.replace("name: toy\n", ""), "'name' is missing"),
        (JOB.replace("classify", "classification"), "Did you mean 'classify'"),
        (JOB.replace("classify", "[a]"), "task: it should be a valid string"),
        (JOB + "model: {cell: lsmt}", "Did you mean 'lstm'"),
        (JOB + "model: {units: 0}", "model.units: it should be greater than or equal to 1"),
        (JOB + "model: {cell: peephole}", "Did you mean 'lstm_peephole'"),
        (JOB + "model: {residual: true}", "set layers to at least 2"),
        (JOB + "model: {merge: sum, bidirectional: false}", "bidirectional is false"),
        (JOB + "model: {residual: true, layers: 2, pooling: last}", "Choose another pooling"),
        (JOB + "training: {pascanu_penalty: 1}", "^training.pascanu_penalty is defined for Elman"),
        (JOB + "model: {cell_options: {dropout: 0.1}}", "set model.input_dropout"),
        (JOB + "model: {cell_options: {forget_bias: .nan}}", "must be finite"),
        (JOB + "model: lstm", "expected a section"),
        (JOB + "name: again", "line 7: 'name' is set twice"),
        (JOB + "model: [", "Correct the YAML"),
        (JOB + "a: &a [1]\nb: [*a, *a]", "starts with \\*"),
        (JOB + "a: !!python/name:os.system", "Correct the YAML"),
        (JOB + "  test: a.csv", "in both data.train and data.test"),
        (JOB + "  group: customer", "no column 'customer'"),
        (JOB.replace("label", "Text"), "both the target and an input"),
    ],
    ids=lambda value: value[-20:],
)
def test_mistakes_are_explained(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("examples/*.yaml")), ids=str)
def test_the_examples_load(path):
    assert load_job(path).name == path.stem


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.target=yes", "data.target: YAML reads on, off, yes and no as true or false"),
        ("data.target=[a, {}]", "data.target.1: it should be a valid string"),
        ("training.class_weights={a: 0}", "training.class_weights.a: it should be greater than 0"),
    ],
)
def test_a_key_of_several_forms_gets_one_message(topics_job, override, message):
    with pytest.raises(InputError, match=rf"^{message}[^\n]*$"):
        load_job(topics_job, [override])
