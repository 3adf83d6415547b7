"""A forecaster's export, with weights far from their start; its metrics; and its training."""

import math

import numpy as np
import pandas as pd
import pytest
from language import exported, planned

from recurra.errors import InputError
from recurra.pipeline.job_file import load_job
from recurra.pipeline.progress import Progress
from recurra.pipeline.tasks.forecast import examples, results

HOURS = pd.date_range("2024-03-20", periods=400, freq="h", tz="Europe/Berlin")
WINDOW, HORIZON = 50, 6
KEYS = {"time": "t", "target": "y", "input": "wind", "known": "sky", "static": "size", "horizon": 6}


def hourly(seed=0):
    rng = np.random.default_rng(seed)
    y = 5 + np.sin(np.arange(400) * np.pi / 12) + rng.normal(0, 0.2, 400)
    others = {"wind": rng.normal(size=400), "sky": rng.choice(["sun", "rain"], 400), "size": 3}
    return pd.DataFrame({"t": HOURS, "y": y} | others)


def saved(folder, table, name="train.csv"):
    table.to_csv(folder / name, index=False)
    return str(folder / name)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hourly")
    data = KEYS | {"train": saved(folder, hourly())}
    options = {"window": WINDOW, "segment": 4, "quantiles": [0.02, 0.1, 0.3, 0.5, 0.8]}
    return exported(folder / "1", "forecast", data, 0.2, **options)[0]


def instance(table, **changes):
    given = {
        "values": table.y.tolist(),
        "time": list(map(str, table.t)),
        "wind": table.wind.tolist(),
    }
    return given | {"sky": table.sky.tolist(), "sky_future": ["sun"] * HORIZON, "size": 3} | changes


def assert_same(first, second, tolerance=1e-5):
    assert first["time"] == second["time"]
    for key in ("forecast", "quantiles"):
        assert np.isfinite(first[key]).all()
        np.testing.assert_allclose(first[key], second[key], tolerance)


def differ(first, second):
    return not np.allclose(first["forecast"], second["forecast"], rtol=1e-4)


def test_times_go_on_from_the_last_through_a_clock_change(model):
    table = hourly()[:270]  # The clocks went forward 4 hours before its end.
    in_seconds = instance(table, time=(HOURS[:270].asi8 // 10**9).tolist(), utc_offset=7200)
    written, counted = model.predict([instance(table), in_seconds])
    assert written["time"] == [each.isoformat() for each in HOURS[270:276]]
    assert_same(written, counted)


def test_absent_rows_are_blanks_and_order_does_not_matter(model):
    table = hourly()[:100]
    blank = table.copy()
    blank.loc[90:96, ["y", "wind", "sky"]] = [np.nan, np.nan, None]
    gappy = table.drop(range(90, 97))
    closed_up = gappy.assign(t=HOURS[7:100])
    zeros = blank.assign(y=blank.y.fillna(0))
    tables = [blank, gappy, gappy.sample(frac=1, random_state=0), closed_up, zeros]
    expected, *others = model.predict(list(map(instance, tables)))
    assert_same(others[0], expected)
    assert_same(others[1], expected)
    assert differ(others[2], expected)
    assert differ(others[3], expected)


def test_every_input_counts_and_no_other_row_does(model):
    table = hourly()[:100]
    changes = [
        {"sky_future": ["rain"] * 6},
        {"wind": [0] * 100},
        {"size": 4},
        {"time": [None] * 100},
    ]
    usual, *others = model.predict([instance(table, **each) for each in [{}, *changes]])
    assert all(differ(usual, other) for other in others)
    assert_same(usual, model.predict([instance(table[-WINDOW:]), instance(hourly(1))])[0])


def test_forecasts_follow_the_units_far_beyond_training(model):
    table = hourly()[:100]
    usual, large, high, higher = model.predict(
        [
            instance(table.assign(y=y))
            for y in (table.y, table.y * 1e9, table.y + 1e9, table.y + 2e9)
        ]
    )
    np.testing.assert_allclose(large["forecast"], np.multiply(usual["forecast"], 1e9), 1e-4)
    np.testing.assert_allclose(np.subtract(higher["forecast"], high["forecast"]), 1e9, 0, 1e-3)
    assert 0.01 < np.ptp(high["forecast"]) < 100


@pytest.mark.parametrize("value", [0, 0.1, 1e9 + 0.5])
def test_a_constant_series_stays_constant(model, value):
    (answer,) = model.predict([instance(hourly()[:60].assign(y=value))])
    assert answer["forecast"] == [value] * HORIZON


def test_quantiles_never_cross_and_sign_follows_the_data(model):
    rng, table = np.random.default_rng(0), hourly()
    rows = [table[:n].assign(y=rng.poisson(0.5, n) * rng.random()) for n in range(1, 80)]
    quantiles = np.array([each["quantiles"] for each in model.predict(list(map(instance, rows)))])
    assert quantiles.shape == (79, HORIZON, 5)
    assert (np.diff(quantiles) >= 0).all()
    assert quantiles.min() == 0
    assert max(model.predict([instance(table.assign(y=table.y - 50))])[0]["forecast"]) < 0


def test_a_stream_answers_as_the_whole_history_does(model):
    table, state = hourly()[200:290].drop([230, 231, 260]), None
    for start, stop in [(0, 1), (1, 30), (30, 30), (30, 31), (31, 86), (86, 87)]:
        (answer,) = model.predict([instance(table[start:stop], state=state)], "step")
        state = answer.pop("state")
        assert_same(answer, model.predict([instance(table[:stop])])[0])
    with pytest.raises(InputError, match="not after those sent before"):
        model.predict([instance(table[-1:], state=state)], "step")


REFUSALS = {
    "duplicate": {"time": ["2024-01-01T01", "2024-01-01T02", "2024-01-01T01"]},
    "whole steps of 1 hour": {"time": ["2024-01-01T01", "2024-01-01T02", "2024-01-01T02:30"]},
    "finer unit": {"time": [1.7e12, 1.7e12 + 3.6e6, 1.7e12 + 7.2e6]},
    "for every step, or for none": {"time": [0, None, 7200]},
    "'noon' is not a time": {"time": ["noon"] * 3},
    "wind has 2 steps, and values 3": {"wind": [1, 2]},
    "list of 6 strings": {"sky_future": ["sun"]},
    "at least one reading in the last 50 steps": {"values": [None] * 3},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_requests_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        model.predict([instance(hourly()[:3], **REFUSALS[message])])


def test_several_monthly_targets_are_fed_back_with_absent_rows_as_zeros(tmp_path):
    months = pd.date_range("2019-01-31", periods=60, freq=pd.offsets.MonthEnd())
    table = pd.DataFrame({"t": months, "a": np.arange(60) % 12, "b": 100.0 + np.arange(60)})
    data = {"train": saved(tmp_path, table), "target": ["a", "b"], "horizon": 5, "absent": "zero"}
    options = {"decoding": "autoregressive", "segment": 2}
    model, *_ = exported(tmp_path / "1", "forecast", data, 0.05, **options)
    table.loc[57, ["a", "b"]] = 0
    whole, gappy = model.predict(
        [{"values": t[["a", "b"]].to_numpy(), "time": list(t.t)} for t in (table, table.drop(57))]
    )
    assert whole["time"] == ["2024-01-31", "2024-02-29", "2024-03-31", "2024-04-30", "2024-05-31"]
    assert np.shape(whole["quantiles"]) == (5, 2, 3)
    assert np.mean(whole["forecast"], axis=0)[0] < 20 < np.mean(whole["forecast"], axis=0)[1]
    assert_same(whole, gappy)
    is_whole = np.array(whole["quantiles"]) % 1 == 0
    assert is_whole[:, 0].all()
    assert not is_whole[:, 1].any()


def backtests(tmp_path, train, test, **keys):
    data = {
        split: saved(tmp_path, pd.DataFrame({"y": values}), f"{split}.csv")
        for split, values in {"train": train, "test": test}.items()
    }
    return list(
        examples.read(load_job({"name": "a", "task": "forecast", "data": data | keys})).test
    )


def test_the_metrics_by_hand(tmp_path):
    # Over two steps the history changes by 1, and the last cycle is 4, 6.
    tests = backtests(tmp_path, [1, 3, 2, 4, 3, 5, 4, 6], [5, None, 10], horizon=3, season=2)
    answer = {"forecast": [3, 99, 6], "quantiles": [[2, 5], [0, 0], [4, 8]], "levels": [0.1, 0.9]}
    assert results.score(tests, [answer]) == pytest.approx(
        {
            "smape": (200 * 2 / 8 + 200 * 4 / 16) / 2,
            "mase": 3,
            "rmse": math.sqrt(10),
            "mae": 3,
            "wape": 6 / 15,
            "pinball": (0.3 + 0 + 0.6 + 1.8) / 4,
            "coverage": 0.5,
        }
    )
    baselines = results.baselines(tests, [answer])
    assert (baselines["naive"]["mae"], baselines["seasonal_naive"]["mae"]) == (2.5, 3.5)
    verdict = results.verdict(results.score(tests, [answer]), baselines)
    assert "covers only 50%" in results.findings_of_test({"coverage": 0.5}, answer)[0]
    assert verdict.startswith("its MASE is 3, against 2.5 for naive; its RMSE")


def test_a_frames_index_of_dates_is_its_time():
    series = pd.Series(np.arange(40.0), pd.period_range("2020-01", periods=40, freq="M"))
    job = load_job({"name": "a", "task": "forecast", "data": {"train": series[::-1], "horizon": 2}})
    splits = examples.read(job)
    assert splits.columns.frequency == "1 month"
    assert splits.train[0].past[:3, 0].tolist() == [0, 1, 2]


def test_a_metric_that_divides_by_zero_is_undefined(tmp_path):
    tests = backtests(tmp_path, [0] * 12, [0, 0], horizon=2)
    scores = results.score(tests, [{"forecast": [0, 0], "quantiles": [[0], [0]], "levels": [0.5]}])
    assert [name for name, score in scores.items() if score is None] == [
        "smape",
        "mase",
        "wape",
        "coverage",
    ]


def test_seasonal_naive_has_its_published_scores_on_m4(shared_data):
    files = {split: shared_data("m4_hourly") / f"Hourly-{split}.csv" for split in ("train", "test")}
    job = load_job({"name": "a", "task": "forecast", "data": files | {"layout": "wide"}})
    scores = results.baselines(list(examples.read(job).test), [{"levels": [0.5]}])["seasonal_naive"]
    assert (round(scores["smape"], 3), round(scores["mase"], 3)) == (13.912, 1.193)


def test_the_backtests_values_change_no_scaler_and_no_weight(tmp_path):
    def trained(name, first_changed):
        table = hourly()
        table.loc[first_changed:, ["y", "wind"]] *= -1000
        table.loc[first_changed:, "sky"] = "snow"
        data = KEYS | {"train": saved(tmp_path, table, f"{name}.csv")}
        sections = {"model": {"units": 4, "window": 8}, "training": {"epochs": 1}}
        trainer, job, task = planned("forecast", data, **sections)
        state = trainer.train(job, task, tmp_path / name, Progress(lambda _: None), lambda *_: None)
        return trainer.feature.state, task.state, state.best_weights, state.history[0]

    # The last 40 steps are the test period, and the 40 before them validation.
    *usual, losses = trained("usual", 400)
    *changed, changed_losses = trained("changed", 320)
    np.testing.assert_equal(changed, usual)
    assert changed_losses["validation_loss"] != losses["validation_loss"]
