"""NeuralForecast's LSTM on M4 Hourly. It runs in an environment of its own, without Recurra.

It prints one line of JSON. Ray is imported with the library, and never started.
"""

import argparse
import json
import logging
import time
from pathlib import Path

STARTED = time.monotonic()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from neuralforecast import NeuralForecast  # noqa: E402
from neuralforecast.models import LSTM  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--options", type=json.loads, default={})
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    wide, truth = (
        pd.read_csv(arguments.folder / f"Hourly-{split}.csv", index_col=0)
        for split in ("train", "test")
    )
    wide.columns = range(wide.shape[1])
    long = wide.stack().dropna().rename_axis(["unique_id", "ds"]).reset_index(name="y")
    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    # A constant rate, as by default, whose own way of saying so PyTorch 2.16 refuses.
    options = {"num_lr_decays": 1, "random_seed": arguments.seed} | arguments.options
    model = LSTM(truth.shape[1], **options, **quiet)
    forecaster = NeuralForecast([model], freq=1)
    before = time.monotonic()
    forecaster.fit(long)
    training_seconds = time.monotonic() - before
    forecasts = forecaster.predict().groupby("unique_id")["LSTM"].apply(np.array)
    guess = np.stack(forecasts[truth.index])
    smape = np.mean(200 * np.abs(guess - truth.values) / (np.abs(guess) + np.abs(truth.values)))
    seconds = time.monotonic() - STARTED
    print(json.dumps({"smape": smape, "training": training_seconds, "all": seconds}))


if __name__ == "__main__":
    main()
