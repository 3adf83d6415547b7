"""`forecast` and `regress` from a submitted job to their answers, over REST and on files."""

import csv

import numpy as np
import pandas as pd
import pytest
from language import write_records

import recurra

DAYS = pd.date_range("2023-01-02", periods=307)


def sales():
    """Weekly, rising beyond anything trained on, and 30 higher on the days of an offer."""
    rng, t = np.random.default_rng(0), np.arange(len(DAYS))
    shops = []
    for number in range(8):
        offer = rng.random(len(t)) < 0.2
        expected = 50 + 10 * number + 0.3 * t + 15 * (DAYS.dayofweek >= 5) + 30 * offer
        noisy = expected + rng.normal(0, 2, len(t))
        shop = {"shop": f"s{number}", "day": DAYS, "offer": offer * 1}
        shops.append(pd.DataFrame(shop | {"sold": noisy, "expected": expected}))
    return pd.concat(shops, ignore_index=True)


def test_a_forecaster_is_backtested_refitted_and_served(trained, service, tmp_path):
    table = sales()
    past, ahead = table[table.day < DAYS[300]], table[table.day >= DAYS[300]]
    data = {"train": past, "time": "day", "series": "shop", "target": "sold", "known": "offer"}
    result, client = trained("sales", "forecast", data, {"units": 16}, epochs=30)
    metrics = result["metrics"]
    assert metrics["test_rmse"] < 4 < 15 < metrics["test_rmse_seasonal_naive"]
    assert 0.7 < metrics["test_coverage"] < 0.9
    assert not result["loses"]
    assert {"test_forecasts.png", "test_by_step.csv", "test_by_origin.csv"} <= service.artifacts(
        result
    )
    assert recurra.load("sales").legend["trained_until"] == DAYS[299].timestamp()

    pd.concat([past, ahead.assign(sold=None)]).to_csv(tmp_path / "next.csv", index=False)
    service.report("predict", "sales", tmp_path / "next.csv", "--output", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(r["series"], r["time"]) for r in rows] == [
        *zip(ahead.shop, ahead.day.astype(str), strict=True)
    ]
    forecasts = np.array([float(row["forecast"]) for row in rows])
    assert np.abs(forecasts - ahead.expected).mean() < 3

    shop = past[past.shop == "s0"]
    history = {
        "values": shop.sold.tolist(),
        "time": shop.day.astype(str).tolist(),
        "offer": shop.offer.tolist(),
    }
    plans = {"offer_future": ahead.offer[:7].tolist()}
    (served,) = service.predict("sales", [history | plans])
    np.testing.assert_allclose(served["forecast"], forecasts[:7], 1e-5)
    assert client.predict([history | plans])[0]["time"] == served["time"]
    with client.stream() as stream:
        stream.send({key: steps[:-1] for key, steps in history.items()} | plans)
        latest = stream.send({key: steps[-1:] for key, steps in history.items()} | plans)
    np.testing.assert_allclose(latest["quantiles"], served["quantiles"], 1e-5)

    model = recurra.load("sales")
    with pytest.raises(recurra.InputError, match="needs 'offer' for the 7 steps after"):
        model.predict(pd.concat([past, ahead[ahead.day < DAYS[-1]].assign(sold=None)]))
    scores = model.evaluate(table)
    assert scores["records"] == 8  # Only the week that it has not seen.
    assert scores["mae"] == pytest.approx(np.abs(forecasts - ahead.sold).mean(), 1e-4)


def test_a_regressor_answers_in_the_targets_units(trained, service, tmp_path):
    def records(count, seed):
        rng = np.random.default_rng(seed)
        for _ in range(count):
            level, size = rng.uniform(-1, 1), rng.uniform(0.5, 2)
            signal = level + size * np.sin(np.arange(rng.integers(20, 30)) * np.pi / 2)
            yield {"signal": signal.tolist(), "level": 1e9 + 100 * level, "size": size / 1000}

    data = {"input": "signal", "target": ["level", "size"]}
    data["train"] = write_records(tmp_path / "train.jsonl", records(300, 0))
    data["test"] = write_records(tmp_path / "test.jsonl", tests := list(records(40, 1)))
    result, _ = trained("waves", "regress", data, {"units": 16}, loss="huber", epochs=30)
    assert result["metrics"]["test_r2"] > 0.95
    assert "test_predictions.png" in service.artifacts(result)
    served = service.predict("waves", [each["signal"] for each in tests])
    errors = np.subtract(served, [[t["level"], t["size"]] for t in tests])
    assert (np.abs(errors).mean(axis=0) < [10, 1e-4]).all()
    assert np.abs(errors).mean() == pytest.approx(result["metrics"]["test_mae"], 1e-3)
