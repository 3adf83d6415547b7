from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurra.data.examples import Example
from recurra.data.splits import hold_out
from recurra.data.table import Place
from recurra.errors import InputError


def examples(labels, **fields):
    return [
        Example(Place("a.csv", row), ("",), label, **{k: v[row] for k, v in fields.items()})
        for row, label in enumerate(labels)
    ]


def test_each_class_gives_its_share_and_the_seed_decides_which():
    rows = examples("a" * 70 + "b" * 30)
    _, held = hold_out(rows, 0.2, seed=0)
    assert Counter(example.target for example in held) == {"a": 14, "b": 6}
    again, other = (list(hold_out(rows, 0.2, seed)[1]) for seed in (0, 1))
    assert again == list(held) != other


@given(st.text("abcdef", min_size=7), st.floats(0.01, 0.5), st.integers(0, 9))
def test_no_row_is_lost_and_no_class_leaves_training(labels, fraction, seed):
    rows = examples(labels)
    train, held = hold_out(rows, fraction, seed)
    assert held
    assert sorted([*train, *held], key=lambda example: example.place) == rows
    assert {example.target for example in train} == set(labels)


@pytest.mark.parametrize("seed", range(3))
def test_a_group_stays_on_one_side(seed):
    train, held = hold_out(examples("ab" * 50, group=[row // 5 for row in range(100)]), 0.2, seed)
    assert len(held) == 20
    assert not {example.group for example in train} & {example.group for example in held}


def test_the_latest_rows_are_held_out_with_their_ties():
    _, held = hold_out(examples("ab" * 5, time=[9, 1, 8, 2, 8, 3, 4, 5, 6, 7]), 0.2, seed=0)
    assert [example.time for example in held] == [9, 8, 8]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (examples("abc"), "a label of its own"),
        (examples("aabb", group="xxyy"), "No group can be held out"),
        (examples("abab", time=[1, 1, 1, 1]), "the same time"),
    ],
)
def test_an_impossible_split_says_why(rows, message):
    with pytest.raises(InputError, match=message):
        hold_out(rows, 0.2, seed=0)


@pytest.mark.parametrize("by_group", [False, True])
def test_held_out_rows_mostly_stay_so_when_data_grows_and_is_reordered(by_group):
    def held(numbers):
        rows = [
            Example(
                Place("a.csv", 1), (str(n),), "ab"[n % 2], group=str(n // 4) if by_group else None
            )
            for n in numbers
        ]
        return {example.input for example in hold_out(rows, 0.1, seed=0)[1]}

    # By chance alone, 10 of the 100 would.
    assert len(held(range(1000)) & held(reversed(range(1200)))) > 85
