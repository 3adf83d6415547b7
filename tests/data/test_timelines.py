"""Tables of series, in every layout and spelling, as evenly spaced steps."""

import numpy as np
import pandas as pd
import pytest

from recurra.data.columns import SeriesColumns
from recurra.data.frequency import Frequency
from recurra.data.timelines.backtests import backtests, hold_out
from recurra.data.timelines.layout import settle_layout
from recurra.data.timelines.reading import read_timelines
from recurra.data.timelines.seasons import seasons_of
from recurra.errors import InputError

NAN = np.nan


@pytest.fixture
def read(write):
    def read_tables(train, test=None, **keys):
        given = {"train": train} | ({} if test is None else {"test": test})
        files = {
            split: [write(f"{split}.csv", t if isinstance(t, str) else t.to_csv(index=False))]
            for split, t in given.items()
        }
        notes = []
        columns = settle_layout(files["train"][0], SeriesColumns(**keys), notes)
        return *read_timelines(files, columns, notes), notes

    return read_tables


def values(timelines):
    return {line.name: line.targets[:, 0].tolist() for line in timelines}


def epoch(index):
    return index.asi8 / 1e9


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("100ms", "0.1 seconds"),
        ("15min", "15 minutes"),
        ("h", "1 hour"),
        ("D", "1 day"),
        ("B", "1 business day"),
        ("W", "1 week"),
        ("4W", "4 weeks"),
        ("MS", "1 month"),
        (pd.offsets.MonthEnd(), "1 month end"),
        ("QS", "3 months"),
        (pd.offsets.QuarterEnd(), "3 month ends"),
        ("YS", "12 months"),
    ],
    ids=str,
)
def test_the_frequency_is_found_and_continued_as_pandas_does(read, alias, name):
    index = pd.date_range("1896-01-01", periods=230, freq=alias)
    kept = np.delete(np.arange(30), [4, 5, 17])
    (line,), columns, _ = read(pd.DataFrame({"when": index[kept], "y": kept}))
    assert columns.frequency == name
    frequency = Frequency.parse(name)
    assert str(frequency) == name
    np.testing.assert_array_equal(np.flatnonzero(np.isnan(line.targets)), [4, 5, 17])
    np.testing.assert_allclose(line.time, epoch(index[:30]), atol=1e-4, rtol=0)
    later = frequency.after(line.time[-1], 0, np.arange(1.0, 201))
    np.testing.assert_allclose(later, epoch(index[30:]), atol=1e-4, rtol=0)


def test_a_day_that_a_month_lacks_becomes_its_last():
    later = Frequency.parse("month").after(
        pd.Timestamp("2024-01-30").timestamp(), 0, np.arange(1, 3)
    )
    assert list(pd.to_datetime(later, unit="s").astype(str)) == ["2024-02-29", "2024-03-30"]


SPELLINGS = {
    "iso": "t,y\n2023-11-01,1\n2023-12-01,2\n2024-02-01,4\n",
    "months": "t,y\n2023-11,1\n2023-12,2\n2024-02,4\n",
    "digits": "t,y\n202311,1\n202312,2\n202402,4\n",
    "excel": "t,y\nNov-23,1\nDec-23,2\nFeb-24,4\n",
    "index": ",y\n2023-11-01,1\n2023-12-01,2\n2024-02-01,4\n",
    "words": "t,y\nNov 2023,1\nDec 2023,2\nFeb 2024,4\n",
    "epoch": "t,y\n1698796800,1\n1701388800,2\n1706745600,4\n",
    "columns": "month,year,y\n11,2023,1\nDec,2023,2\n2,2024,4\n",
    "unsorted": "t,y\n2024-02-01,4\n2023-11-01,1\n2023-12-01,2\n",
    "semicolons": "t;y\r\n2023-11-01;1,0\r\n2023-12-01;2,0\r\n2024-02-01;4,0\r\n",
    "blank": "t,y\n2023-11-01,1\n2023-12-01,2\n2024-01-01,NA\n2024-02-01,4\n",
}


@pytest.mark.parametrize("table", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_same_series(read, table):
    (line,), *_ = read(table)
    np.testing.assert_array_equal(line.targets[:, 0], [1, 2, NAN, 4])
    np.testing.assert_array_equal(line.time, epoch(pd.date_range("2023-11", periods=4, freq="MS")))


LAYOUTS = {
    "long": ("id,day,y\nb,2024-01-02,5\na,2024-01-01,1\na,2024-01-03,3\nb,2024-01-03,6\n", {}),
    "by_row": ("id,2024-01-01,2024-01-02,2024-01-03\na,1,,3\nb,,5,6\n", {"layout": "wide"}),
    "by_column": ("day,a,b\n2024-01-01,1,\n2024-01-02,,5\n2024-01-03,3,6\n", {"layout": "wide"}),
    "undated": ('"V1","V2","V3","V4"\n"a","1",,"3"\n"b","5","6",\n', {"layout": "wide"}),
    "total": ("sku,2024-01,2024-02,2024-03,Total\na,1,,3,4\nb,,5,6,11\n", {"layout": "wide"}),
    "years": ("sku,2024,2023,2022\na,3,,1\nb,6,5,\n", {"layout": "wide"}),
    "months": ("sku,202311,202312,202401\na,1,,3\nb,,5,6\n", {"layout": "wide"}),
    "index": (",a,b\n2024-01-01,1,\n2024-01-02,,5\n2024-01-03,3,6\n", {"layout": "wide"}),
    "bare": ("a,1,,3\nb,5,6\n", {"layout": "wide"}),
}


@pytest.mark.parametrize(("table", "keys"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_give_the_same_series(read, table, keys):
    np.testing.assert_equal(values(read(table, **keys)[0]), {"a": [1, NAN, 3], "b": [5, 6]})


ODD_TABLES = {
    "weeks": ("t,y\n202251,1\n202252,2\n202301,3\n", {}, "1 week"),
    "clock": (
        "Date,Time,y\n2024-01-01,2330,1\n2024-01-02,0,2\n2024-01-02,30,3\n",
        {},
        "30 minutes",
    ),
    "parts": ("year,month,week,day,y\n2024,1,2,8,1\n2024,1,2,9,2\n2024,1,2,10,3\n", {}, "1 day"),
    "steps": ("unique_id,ds,y\na,3,3\na,1,1\na,2,2\n", {}, "1"),
    "two_ids": ("t,a,b,y\n1,x,p,1\n1,x,q,9\n2,x,p,2\n3,x,p,3\n", {"series": ["a", "b"]}, "1"),
}


@pytest.mark.parametrize(("table", "keys", "frequency"), ODD_TABLES.values(), ids=ODD_TABLES)
def test_odd_times_and_ids(read, table, keys, frequency):
    lines, columns, _ = read(table, **keys)
    assert (lines[0].targets[:, 0].tolist(), columns.frequency) == ([1, 2, 3], frequency)


def test_amounts_with_grouped_digits_are_no_times(read):
    (line,), _, _ = read("Datum;Umsatz\n30.01.2024;1.234,50\n31.01.2024;12.345,67\n")
    assert line.targets[:, 0].tolist() == [1234.5, 12345.67]


def test_twice_a_month_is_not_taken_for_two_weeks(read):
    index = pd.date_range("2020-01-01", periods=48, freq="SMS")
    with pytest.raises(InputError, match=r"times .* apart on average"):
        read(pd.DataFrame({"t": index, "y": 1}))


def test_absent_rows_are_named_and_never_close_up(read):
    table = "date,hour,y\n2024-01-01,1,1\n2024-01-01,2,2\n2024-01-01,9,9\n2024-01-01,10,10\n"
    (line,), _, notes = read(table)
    np.testing.assert_array_equal(line.targets[:, 0], [1, 2, *[NAN] * 6, 9, 10])
    assert "line 4: rows are absent for 6 of the steps of 1 hour before 2024-01-01 09" in notes[-1]


def test_absent_rows_can_be_zeros_up_to_the_end_of_each_split(read):
    train = "id,t,y,price\na,1,3,9\na,3,,8\na,4,1,7\nb,2,5,4\n"
    keys = {"target": "y", "known": "price", "absent": "zero"}
    lines, _, _ = read(train, "id,t,y,price\na,6,2,7\n", **keys)
    np.testing.assert_equal(values(lines), {"a": [3, 0, NAN, 1, 0, 2], "b": [5, 0, 0, 0, 0]})
    assert [line.spans["test"] for line in lines] == [range(4, 6), range(3, 5)]
    assert lines[0].covariates[0].tolist() == [9, 9, 8, 7, 7, 7]


@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("form", ["offsets", "local", "local, latest first"])
def test_clock_changes_keep_hours_regular(read, start, form):
    index = pd.date_range(start, periods=72, freq="h", tz="Europe/Berlin")
    table = pd.DataFrame({"t": index if form == "offsets" else index.tz_localize(None)})
    table = table.assign(y=range(72))[:: -1 if "latest" in form else 1]
    (line,), _, _ = read(table, timezone=None if form == "offsets" else "Europe/Berlin")
    assert line.targets[:, 0].tolist() == list(range(72))
    np.testing.assert_array_equal(line.time, epoch(index))
    np.testing.assert_array_equal((line.time + line.offset) % 86_400 / 3600, index.hour)


@pytest.mark.parametrize("alias", ["D", "B", "MS"])
def test_clock_changes_keep_local_midnights_regular(read, alias):
    index = pd.date_range("2023-01-02", periods=400, freq=alias, tz="America/New_York")[:160]
    (line,), _, _ = read(pd.DataFrame({"t": index, "y": range(160)}))
    assert line.targets[:, 0].tolist() == list(range(160))


HOURS = "t,y\n" + "".join(f"2024-10-27 0{hour}:00,1\n" for hour in range(6))
FAULTS = {
    "line 8: the time 2024-10-27 02:00:00 is a duplicate of train.csv, line 4.*timezone": (
        HOURS + "2024-10-27 02:00,2\n",
    ),
    "duplicate.*set data.series": ("shop,t,y\na,1,1\nb,1,2\na,2,1\nb,2,2\n",),
    "data.test must continue each series, not repeat it": (HOURS, HOURS),
    "test.csv, line 2: 2024-10-26 lies before|data.test must continue": (
        HOURS,
        "t,y\n2024-10-26,1\n",
    ),
    "line 8: .* is no whole number of steps of 1 hour": (HOURS + "2024-10-27 06:25,1\n",),
    "line 8: 9024-10-27 is .* steps": (HOURS + "9024-10-27,1\n",),
    "line 8, column 't': .*with a zone": (HOURS + "2024-10-27 06:00Z,1\n",),
    "line 8, column 't': 'soon' is not a time": (HOURS + "soon,1\n",),
    "line 8: a value is infinite": (HOURS + "2024-10-27 06:00,inf\n",),
    "Every target in train.csv is blank": ("t,y\n1,\n2,NA\n",),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(read, message):
    with pytest.raises(InputError, match=message):
        read(*FAULTS[message], time="t", target="y")


def test_a_static_column_may_be_blank_but_may_not_change(read):
    keys = {"target": "y", "static": "size"}
    assert read("t,y,size\n1,1,\n2,1,big\n3,1,\n", **keys)[0][0].static == ("big",)
    with pytest.raises(InputError, match="line 3: 'size' changes"):
        read("t,y,size\n1,1,big\n2,1,small\n", **keys)


def test_every_series_is_cut_at_the_same_times(read):
    days = {
        "whole": range(100),
        "also": range(10, 100),
        **{f"ended {n}": range(15) for n in range(4)},
        "new": range(95, 100),
    }
    table = pd.DataFrame(
        [(k, t, t) for k, each in days.items() for t in each], columns=["id", "t", "y"]
    )
    lines, _, _ = read(table, horizon=10)
    hold_out(lines, ["validation", "test"], 10, 0.1)
    found = {
        split: {y for line in lines for y in line.targets[line.spans[split], 0]}
        for split in ("train", "validation", "test")
    }
    assert found == {
        "train": {*range(80)},
        "validation": {*range(80, 90)},
        "test": {*range(90, 100)},
    }
    tests = backtests([(line, line.spans["test"]) for line in lines], 10, 10)
    assert [(each.series, each.truth[0, 0]) for each in tests] == [
        ("whole", 90),
        ("also", 90),
        ("new", 96),
    ]


def test_too_little_history_says_how_much_is_needed(read):
    lines, _, _ = read("y\n" + "1\n" * 20)
    with pytest.raises(InputError, match="has 20 steps, and a horizon of 12 needs at least 36"):
        hold_out(lines, ["validation", "test"], 12, 0.1)


@pytest.mark.parametrize("period", [4, 7, 12, 24, 37])
def test_a_season_is_found_under_a_trend_and_noise(period):
    rng, t = np.random.default_rng(period), np.arange(600)
    series = np.sin(2 * np.pi * t / period) + 0.02 * t + rng.normal(0, 0.3, 600)
    series[rng.random(600) < 0.1] = NAN
    assert seasons_of([series], None) == [period]


def test_a_week_is_found_beside_its_day_and_nothing_in_noise():
    rng, t = np.random.default_rng(0), np.arange(2000)
    series = np.sin(2 * np.pi * t / 24) + 0.7 * (t % 168 < 48) + rng.normal(0, 0.1, 2000)
    assert seasons_of([series], None) == [24, 168]
    for other in (rng.normal(size=500), rng.normal(size=500).cumsum(), t * 1.0, t * 0.0):
        assert seasons_of([other], None) == [1]
