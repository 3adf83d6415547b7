"""Trains the default job, or a recipe, on public data sets, and scores a simple baseline on them.

docs/benchmarks.md lists the files that FOLDER holds.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml
from sets import SETS

import recurra
from recurra.data.splits import read_splits
from recurra.pipeline.job_file import load_job
from recurra.pipeline.tasks import task_module

SEEDS = 3
SECONDS_FOR_ONE_SEED = 300  # A longer job is run once.
RECIPES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def report(name: str, keys: dict[str, Any]) -> None:
    _, _, metric, baseline, rescore = SETS[name]
    job = load_job(keys)
    if job.task in ("forecast", "generate") and job.data.format != "passages":  # Own test data.
        splits = task_module(job.task, "examples").read(job)
    else:
        splits = read_splits(job.data.files(), job.data.columns())
    scores, seconds, coverages = [], [], []
    while not scores or (len(scores) < SEEDS and seconds[0] < SECONDS_FOR_ONE_SEED):
        started = time.monotonic()
        result = recurra.train(keys, [f"training.seed={len(scores)}"])
        seconds.append(time.monotonic() - started)
        if "test_coverage" in result["metrics"]:
            coverages.append(f"{result['metrics']['test_coverage']:.3f}")
        model = recurra.load(name, result["version"])
        scores.append(rescore(model, splits) if rescore else result["metrics"][metric])
    each = ", ".join(f"{score:.3f}" for score in scores)
    each += f"; coverage {', '.join(coverages)}" if coverages else ""
    print(
        f"| {name} | `{metric}` | {statistics.mean(scores):.3f} | {each} | {baseline(splits):.3f} "
        f"| {max(seconds):.0f} s |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--recipes", action="store_true", help="the job files beside this script")
    parser.add_argument("--home", help="to keep the runs in")
    arguments = parser.parse_args()
    known = RECIPES if arguments.recipes else SETS
    if unknown := set(arguments.sets) - set(known):
        parser.error(f"There is no {min(unknown)}, only {', '.join(known)}.")

    print("| Set | Metric | Mean | Each seed | Baseline | Longest job |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RECURRA_HOME"] = arguments.home or f"{scratch}/home"
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        for name in arguments.sets or known:
            keys = yaml.safe_load(RECIPES[name].read_text()) if arguments.recipes else {"data": {}}
            data = keys["data"] | SETS[name].data(arguments.folder.absolute(), Path(scratch))
            report(name, keys | {"name": name, "task": SETS[name].task, "data": data})


if __name__ == "__main__":
    main()
