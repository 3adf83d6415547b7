"""The `transduce` task's checks and scores, with no training."""

import json

import numpy as np
import pytest
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.splits import Splits
from recurra.data.table import Place
from recurra.errors import InputError
from recurra.pipeline.job_file import load_job, parse_job
from recurra.pipeline.tasks.transduce import defaults, examples, outputs, results
from recurra.pipeline.tasks.transduce.by_size import score_by_size
from recurra.pipeline.training.target_scales import TargetScales

NAN = np.nan


def keys(data, **sections):
    return {"name": "toy", "task": "transduce", "data": data} | sections


def with_targets(*targets):
    return [Example(Place("a", 1), np.zeros((len(t), 1)), np.array(t, float)) for t in targets]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "set train to the training files, or synthetic to a generator"),
        ({"synthetic": "copi"}, "Did you mean 'copy'"),
        ({"synthetic": "copy", "test": "a.npz"}, "name no files"),
        ({"train": "a.npz", "epoch_size": 5}, "are for a generator"),
        ({"synthetic": "copy", "synthetic_options": {"lenght": 5}}, "synthetic_options.length'"),
        ({"synthetic": "copy", "synthetic_options": {"length": [9, 2]}}, "put the least first"),
        (
            {"synthetic": "copy", "synthetic_options": {"length": 15_000}},
            "options: .* 30,001 steps",
        ),
        ({"synthetic": "adding", "synthetic_options": {"length": 1}}, "at least 2"),
        ({"synthetic": "copy", "synthetic_options": {"length": "1-5"}}, r"such as \[1, 20\]"),
        ({"synthetic": "counting", "synthetic_options": {"length": 5}}, "10 events do not fit"),
        ({"train": "a.npz", "target": ["y", "Y"]}, "names a column twice"),
        ({"train": "a.npz", "target": "y", "mask": "y"}, "both the target and its mask"),
    ],
)
def test_mistakes_in_the_data_section_are_explained(data, message):
    with pytest.raises(InputError, match=message):
        load_job(keys(data))


def test_a_model_may_not_read_the_bit_that_it_predicts():
    with pytest.raises(InputError, match="would simply read"):
        load_job(keys({"synthetic": "dynamic_ngrams"}, model={"bidirectional": True}))


@pytest.fixture
def read(write):
    def read_targets(train, test=None, **data):
        for split, targets in {"train": train, "test": test}.items():
            if targets:
                records = (json.dumps({"x": [1, 2], "y": target}) for target in targets)
                data[split] = write(f"{split}.jsonl", "\n".join(records))
        return examples.read(load_job(keys({"input": "x", "target": "y"} | data)))

    return read_targets


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        ([[0, 1], [1, 1], [1]], None, "line 3: the input has 2 steps and the target 1"),
        ([[0, 1]] * 9, [[[0, 1], [1, 1]]], "line 1: each step's target has 2 values, and 1 are"),
        ([[0, 1]] * 9, [[0, 0.5]], "test.jsonl, line 1: .* set data.outputs: numbers"),
        ([[0, 1], [1, 1e300]], None, "line 2: a target is infinite"),
        ([[0, 1], [None, None]], None, "too few to hold some out"),
        ([[0, 1]] * 9, [[None, None]], "No step of the test data counts"),
    ],
)
def test_wrong_targets_are_explained(read, train, test, message):
    with pytest.raises(InputError, match=message):
        read(train, test)


def test_a_row_for_each_step_needs_its_series(write):
    data = {"train": write("a.csv", "id,x,y\n1,2,3\n1,4,5\n2,6,7"), "input": "x", "target": "y"}
    with pytest.raises(InputError, match=r"set data\.series"):
        examples.read(load_job(keys(data)))


def test_a_channel_that_never_counts_warns(read):
    (finding,) = examples.findings(None, read([[[1, None], [0, None]]] * 3))
    assert "channel 2 of the target never counts" in finding


def test_a_record_with_nothing_to_count_warns_and_is_never_held_out(read):
    splits = read([[None, None]] * 20 + [[[0, 1], [1, 1]]] * 2)
    (finding,) = examples.findings(None, splits)
    assert "line 1: no step counts, as in 20 train records" in finding
    assert {example.target.shape for example in splits.train} == {(2, 2)}


def test_a_first_record_with_nothing_to_count_does_not_set_the_channels(read, write):
    pair = [[0, 1], [1, 1]]
    validation = write("validation.jsonl", json.dumps({"x": [1, 2], "y": pair}))
    splits = read([[None, None], pair], validation=validation)
    assert [example.target.shape for example in splits.train] == [(2, 2), (2, 2)]


def test_generated_splits_share_no_example_and_the_resolved_job_can_be_run_again():
    job = load_job(keys({"synthetic": "adding", "synthetic_options": {"length": 4}}))
    splits = examples.read(job)
    drawn = [*splits.by_name().values(), *examples.resized(job, "length").values()]
    firsts = [example.input[0, 0] for group in drawn for example in group]
    assert len(set(firsts)) == len(firsts) > 3000

    resolved = defaults.resolve(job.with_values(data=dict(splits.columns)), splits, [])
    again = parse_job(resolved.model_dump(mode="json"))
    assert (again.data.outputs, again.data.problem().length) == ("numbers", (4, 4))


def test_bits_are_scored_by_sequence_in_training_as_they_are_afterwards():
    truth = with_targets([[1, 0], [NAN, NAN]], [[1, NAN], [0, 0]])
    probabilities = np.array([[[0.25, 0.5], [0.9, 0.9]], [[0.875, 0.1], [0.75, 0.5]]], "float32")
    logits = tf.math.log(probabilities / (1 - probabilities))
    costs = [2 + 1, np.log2(8 / 7) + 2 + 1]

    bits = outputs.Bits()
    learnt = bits.scores(logits, tf.stack([bits.encoded(example.target) for example in truth]))
    served = [{name: row[i].numpy() for name, row in bits.decoded(logits).items()} for i in (0, 1)]

    np.testing.assert_allclose([learnt["loss"], learnt["bit_errors"]], [costs, [1, 1]], 1e-6)
    mse = (0.75**2 + 0.5**2 + 0.125**2 + 0.75**2 + 0.5**2) / 5
    assert results.score(truth, served) == pytest.approx(
        {"bit_errors": 1, "bit_error_rate": 2 / 5, "cost_bits": np.mean(costs), "mse": mse}
    )


def test_numbers_come_back_in_their_own_units_and_digits():
    target = np.array([[1e9 + 1, 5, NAN], [1e9 + 3, 5, NAN]])
    numbers = outputs.Numbers([target], TargetScales.of(target, None))
    encoded = numbers.encoded(target)
    np.testing.assert_array_equal(encoded, [[-1, 0, NAN], [1, 0, NAN]])
    np.testing.assert_array_equal(numbers.decoded(encoded)["outputs"], target)
    assert numbers.decoded(encoded + 0.5)["outputs"][0, 1] == 5
    assert numbers.scores(tf.zeros((1, 2, 3)), encoded[None])["loss"] == 2 / 4


def test_a_model_no_better_than_a_constant_warns():
    validation = with_targets([[0], [NAN]], [[4]])
    (finding,) = results.findings(validation, {"mse": 3.9})
    assert "a constant answer's, 4" in finding
    assert results.findings(validation, {"mse": 3}) == []


def test_many_lengths_fall_into_groups_on_either_side_of_trainings_longest():
    test = with_targets(*(np.zeros((length, 1)) for length in range(1, 101)))
    predictions = [{"outputs": e.target + (len(e.target) > 42)} for e in test]
    splits = Splits(None, test[:42], [], test)

    (table,) = score_by_size(parse_job(keys({"train": "a"})), splits, None, {"test": predictions})

    expected = {length: float(length > 42) for length in [*range(5, 101, 5), 42]}
    assert table.curves()["mse_by_length"] == expected
