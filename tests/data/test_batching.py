import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from recurra.data.batching import make_batches


def rows_of(lengths):
    return [np.arange(length, dtype="int32") + 1000 * row for row, length in enumerate(lengths)]


def order(dataset):
    return [int(t) for batch in dataset for t in batch["target"][batch["weight"] > 0]]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 70), min_size=1, max_size=60), st.integers(1, 9), st.integers(1, 3))
def test_an_epoch_holds_each_row_once_and_whole(lengths, batch_size, replicas):
    rows = rows_of(lengths)
    batches = make_batches(rows, np.arange(len(rows)), batch_size, replicas, seed=0)
    epoch = list(batches.dataset.as_numpy_iterator())

    assert len(epoch) == batches.count
    assert sorted(order(epoch)) == list(range(len(rows)))
    for batch in epoch:
        assert len(batch["steps"]) % replicas == 0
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
        return order(make_batches(rows_of([3] * 30), np.arange(30), 4, seed=5).dataset.repeat(2))

    seen = two_epochs()
    assert seen == two_epochs()
    assert seen[:30] != seen[30:]
