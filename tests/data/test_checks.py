import numpy as np
import pytest

from recurra.data.checks import check_splits
from recurra.data.columns import Columns
from recurra.data.features import fit_feature
from recurra.data.splits import Splits, hold_out, read_splits
from recurra.data.validation import validate
from recurra.errors import InputError
from recurra.pipeline.training.encoding import encode


@pytest.fixture
def splits_of(write):
    def read(header, train, test, **keys):
        rows = {"train": train, "test": test}
        files = {k: [write(f"{k}.csv", "\n".join([header, *v]))] for k, v in rows.items()}
        return read_splits(files, Columns(input="x", target="y", tokens="word", **keys))

    return read


def findings(splits):
    feature = fit_feature(splits.train, splits.columns)
    return [
        finding.split(". ")[0] for finding in check_splits(splits, lambda e: encode(e, feature))
    ]


def test_text(splits_of):
    train = ["one two three,a", "two three four,b", ",b"]
    assert findings(splits_of("x,y", train[:2], ["four two one,a"])) == []
    assert findings(splits_of("x,y", train, ["one,a", "two three four,a", "five six,b"])) == [
        "train.csv, line 4: the sequence is empty, as in 1 train records in all",
        "test.csv, line 4: 2 tokens are out of the vocabulary, as are 33% of those in such records",
        "test.csv, line 3: the input is a duplicate of training's train.csv, line 3, and 1 of the "
        "3 test records have one",
    ]
    with pytest.raises(InputError, match="Every training sequence is empty"):
        findings(splits_of("x,y", [",a", ",b"], train, kind="text"))


def test_time_and_missing_readings(splits_of):
    def rows(*times):
        return [f"p,{t},{'' if t == 99 else t + len(times)},a" for t in times]

    def found(*times):
        return findings(splits_of("id,t,x,y", rows(*times), rows(0), series="id", time="t"))

    assert found(1, 2, 3, 4, 5, 6) == found(1, 2, 7, 30, 31, 50) == []
    assert found(1, 3, 2, 4, 4, 5, 6, 7, 99) == [
        "train.csv, line 4: 't' runs backwards, in series 'p', and at 0 other rows",
        "train.csv, line 6: 't' repeats, in series 'p', and at 0 other rows",
        "train.csv, line 10: 't' has a gap in its steps of 1, in series 'p', and at 0 other rows",
        "train.csv, line 2: a reading is missing or NaN, as are 11% of those in the train records",
    ]


@pytest.mark.parametrize("rows", [12, 400])
def test_skew_is_a_change_and_not_chance(splits_of, rows):
    rng = np.random.default_rng(0)

    def readings(count, shift):
        return [
            f"{' '.join(map(str, rng.normal(shift, 1, 5)))},{'ab'[n % 2]}" for n in range(count)
        ]

    def texts(count, stem):
        words = (" ".join(f"{stem}{k}" for k in rng.zipf(1.5, 6)) for _ in range(count))
        return [f"{text},{'ab'[n % 2]}" for n, text in enumerate(words)]

    def skewed(train, test):
        splits = splits_of("x,y", train, test)
        return [shift.split("'")[1] for shift in validate(splits, splits.columns).shifts]

    assert skewed(readings(400, 0), readings(rows, 0)) == []
    assert skewed(texts(400, "w"), texts(rows, "w")) == []
    assert skewed(readings(400, 0), readings(rows, 9 if rows < 99 else 2)) == ["x"]
    assert skewed(texts(400, "w"), texts(max(rows, 30), "v")) == ["tokens of x"]


def test_one_long_record_does_not_make_whole_numbers_drift(splits_of):
    rows = [f"{' '.join(['1.0', '0.0'] * (1 + n % 2))},{'ab'[n % 2]}" for n in range(400)]
    splits = splits_of("x,y", rows, [*rows, f"{'0.0 ' * 4}1.3,a"])
    assert validate(splits, splits.columns).shifts == []


def test_a_column_that_has_gone_missing_is_a_change(splits_of):
    def shifts(x, age):
        train = [f"{n}.5 2,{n},{'ab'[n % 2]}" for n in range(100)]
        test = [f"{x},{age},{'ab'[n % 2]}".format(n=n) for n in range(100)]
        splits = splits_of("x,age,y", train, test, static="age")
        return [s.split("'")[1] for s in validate(splits, splits.columns).shifts]

    assert shifts("{n}.5 2", "{n}") == []
    assert shifts("{n}.5 2", "") == ["age"]
    assert shifts("nan nan", "{n}") == ["x"]


@pytest.mark.parametrize("known", [("1", "2", "007"), ("0", "1"), ("1.5", "2.5")])
def test_a_category_of_digits_must_be_a_known_one(splits_of, known):
    train = [f"one two,{plan},{label}" for plan in known for label in "ab"]
    splits = splits_of("x,p,y", train, [train[0], "one,999,a"], static="p", categories="p")
    (anomaly,) = validate(splits, splits.columns).anomalies
    assert anomaly.startswith("test.csv, line 3: 'p' departs")


@pytest.mark.parametrize(("copies", "warnings"), [(200, 1), (10, 0)])
def test_many_held_out_rows_with_a_twin_draw_a_warning(splits_of, copies, warnings):
    rows = [f"{n}.5 1,{'ab'[n % 2]}" for n in range(200)]
    whole = splits_of("x,y", rows + rows[:copies], rows)
    splits = Splits(whole.columns, *hold_out(whole.train, 0.1, 0), [], is_held_out=True)
    assert sum("held-out records have one" in each for each in findings(splits)) == warnings
