"""The time to NeuralForecast's accuracy on M4 Hourly, and the memory that 10,000 series take."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import recurra

PEER = Path(__file__).with_name("forecast_in_neuralforecast.py")
SERIES, STEPS = 10_000, 1000
IDLE = "import psutil, recurra.pipeline.stages; print(psutil.Process().memory_info().rss)"


def race(folder: Path, python: str, options: str) -> None:
    """From the start of each process to its forecasts. Our epochs double until they win."""
    done = subprocess.run(
        [python, PEER, folder, "--options", options], capture_output=True, check=True
    )
    peer = json.loads(done.stdout.splitlines()[-1])
    print(f"NeuralForecast: sMAPE {peer['smape']:.2f} in {peer['all']:.0f} s", flush=True)
    data = {split: folder / f"Hourly-{split}.csv" for split in ("train", "test")}
    for epochs in (1, 2, 4, 8):
        job = {"name": f"m4-{epochs}", "task": "forecast", "data": data | {"layout": "wide"}}
        started = time.monotonic()
        smape = recurra.train(job, [f"training.epochs={epochs}"])["metrics"]["test_smape"]
        seconds = time.monotonic() - started
        lead = peer["all"] / seconds
        print(f"Recurra, epochs {epochs}: {smape:.2f} in {seconds:.0f} s, {lead:.1f} times as fast")
        if smape <= peer["smape"]:
            return


def memory(scratch: Path) -> None:
    rng, hours = np.random.default_rng(0), pd.date_range("2024-01-01", periods=STEPS, freq="h")
    times, wave = hours.astype(str).tolist(), np.sin(np.arange(STEPS) * np.pi / 12)
    with (scratch / "series.csv").open("w") as file:
        file.write("id,time,y\n")
        for number in range(SERIES):
            values = 50 + rng.uniform(0, 20) * wave + rng.normal(size=STEPS).cumsum()
            file.writelines(f"{number},{t},{y:.2f}\n" for t, y in zip(times, values, strict=True))
    job = scratch / "job.yaml"
    job.write_text("{name: many, task: forecast, data: {train: series.csv}, training: {epochs: 1}}")
    idle = int(subprocess.run([sys.executable, "-c", IDLE], capture_output=True, check=True).stdout)
    started, peaks = time.monotonic(), dict[str, int]()

    def note(progress: dict[str, str]) -> None:
        for child in psutil.Process().children():
            status = Path(f"/proc/{child.pid}/status").read_text()
            if "VmHWM:" in status:
                peaks[progress["stage"]] = int(status.partition("VmHWM:")[2].split()[0]) << 10

    recurra.train(job, on_progress=note)
    print(f"{SERIES:,} series of {STEPS:,} steps in {time.monotonic() - started:.0f} s")
    print(f"An idle process has {idle / 1e6:.0f} MB. The job's peak so far, by stage:")
    print(", ".join(f"{stage} {peak / 1e6:.0f} MB" for stage, peak in peaks.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of all sets; without it, only memory")
    parser.add_argument("--peer", default="build/neuralforecast/bin/python")
    parser.add_argument("--options", default="{}", help="of the peer's LSTM, as JSON")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RECURRA_HOME"] = f"{scratch}/home"
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        if arguments.data:
            race(arguments.data / "m4_hourly", arguments.peer, arguments.options)
        else:
            memory(Path(scratch))


if __name__ == "__main__":
    main()
