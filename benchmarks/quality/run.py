"""Trains the default job on public data sets, and scores a simple baseline on the same files.

docs/benchmarks.md lists the files that FOLDER holds.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from sets import SETS

import recurra
from recurra.data.splits import read_splits
from recurra.pipeline.job_file import load_job

SECONDS_FOR_ONE_SEED = 300  # A longer job is run once.


def report(name: str, folder: Path, scratch: Path, seeds: int, overrides: list[str]) -> None:
    task, data, metric, baseline = SETS[name]
    keys = {"name": name, "task": task, "data": data(folder, scratch)}
    scores, seconds = [], [0.0]
    for seed in range(seeds):
        if max(seconds) < SECONDS_FOR_ONE_SEED:
            started = time.monotonic()
            scores.append(
                recurra.train(keys, [f"training.seed={seed}", *overrides])["metrics"][metric]
            )
            seconds.append(time.monotonic() - started)
    job = load_job(keys)
    simple = baseline(read_splits(job.data.files(), job.data.columns()))
    each = ", ".join(f"{score:.3f}" for score in scores)
    print(
        f"| {name} | `{metric}` | {statistics.mean(scores):.3f} | {each} | {simple:.3f} "
        f"| {max(seconds):.0f} s |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], dest="overrides", metavar="KEY=VALUE")
    parser.add_argument("--home", help="to keep the runs in")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - set(SETS):
        parser.error(f"There is no set {min(unknown)}, only {', '.join(SETS)}.")

    print("| Set | Metric | Mean | Each seed | Baseline | Longest job |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RECURRA_HOME"] = arguments.home or f"{scratch}/home"
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        for name in arguments.sets:
            folder = arguments.folder.absolute()
            report(name, folder, Path(scratch), arguments.seeds, arguments.overrides)


if __name__ == "__main__":
    main()
