from itertools import count

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from recurra.data.batching import make_batches, stream_batches
from recurra.data.examples import Example
from recurra.data.features.numbers import NumbersFeature, scales_of
from recurra.data.splits import Stream


def rows_of(lengths):
    return [np.arange(length, dtype="int32") + 1000 * row for row, length in enumerate(lengths)]


def order(dataset):
    return [int(t) for batch in dataset for t in batch["target"][batch["weight"] > 0]]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 70), min_size=1, max_size=60), st.integers(1, 9))
def test_an_epoch_holds_each_row_once_and_whole(lengths, batch_size):
    rows = rows_of(lengths)
    batches = make_batches(rows, np.arange(len(rows)), batch_size, seed=0)
    epoch = list(batches.dataset.as_numpy_iterator())

    assert len(epoch) == batches.count
    assert sorted(order(epoch)) == list(range(len(rows)))
    for batch in epoch:
        assert not batch["steps"][~batch["mask"]].any()
        for row in np.flatnonzero(batch["weight"]):
            got = batch["steps"][row][batch["mask"][row]]
            np.testing.assert_array_equal(got, rows[batch["target"][row]])


def test_many_lengths_make_few_shapes_with_little_padding():
    lengths = list(range(1, 121)) * 4
    batches = make_batches(rows_of(lengths), np.arange(480), batch_size=8)
    shapes = [tuple(batch["steps"].shape) for batch in batches.dataset]
    assert set(shapes) == {(8, 8), (8, 16), (8, 32), (8, 64), (8, 120)}
    assert sum(map(np.prod, shapes)) < 1.4 * sum(lengths)


def test_the_seed_fixes_the_order_and_epochs_differ():
    def two_epochs():
        return order(
            make_batches(rows_of([3] * 30), np.arange(30), 4, seed=5).from_step(0).take(16)
        )

    seen = two_epochs()
    assert seen == two_epochs()
    assert seen[:30] != seen[30:]


def test_batches_can_start_at_any_step():
    batches = make_batches(rows_of([3] * 30), np.arange(30), 4, seed=5)
    assert order(batches.from_step(19).take(9)) == order(batches.from_step(0).skip(19).take(9))
    assert len(order(batches.from_step(8 * 10**12).take(8))) == 30


def test_a_target_for_each_step_travels_with_its_step():
    rows = [row[:, None].astype("float32") for row in rows_of([3, 0, 9, 1, 20])]
    for batch in make_batches(rows, [-row for row in rows], 4, seed=0).dataset.as_numpy_iterator():
        expected = np.where(batch["mask"][..., None], -batch["steps"], np.nan)
        np.testing.assert_array_equal(batch["target"], expected)


def test_a_stream_gives_each_example_once_in_batches_of_one_shape():
    def start():
        return (
            Example(None, np.full((1 + n % 5, 1), n), np.full((1 + n % 5, 2), n)) for n in count()
        )

    def targets(examples):
        return [example.target.astype("float32") for example in examples]

    feature = NumbersFeature(["x"], scales_of([np.array([[-1.0], [1.0]])]), with_changes=False)
    batches = stream_batches(Stream(start, 100, 5000), feature, targets, batch_size=3)
    first = list(batches.dataset.take(3).as_numpy_iterator())

    assert batches.count == 34
    assert {batch["target"].shape for batch in first} == {(3, 5000, 2)}
    steps, mask, target = (
        np.vstack([b[key] for b in first]) for key in ("steps", "mask", "target")
    )
    assert steps[:, 0, 0].tolist() == target[:, 0, 1].tolist() == list(range(9))
    assert (
        mask.sum(1).tolist()
        == (~np.isnan(target[..., 0])).sum(1).tolist()
        == [1, 2, 3, 4, 5, 1, 2, 3, 4]
    )
