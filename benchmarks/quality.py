"""Trains the default job on public data sets, and scores a simple baseline on the same files.

Usage: quality.py FOLDER [SET ...]. docs/benchmarks.md lists the files that FOLDER holds.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import recurra
from recurra.data.examples import Example
from recurra.data.splits import Splits, read_splits
from recurra.pipeline.job_file import load_job

SEEDS = (0, 1, 2)

Keys = dict[str, Any]


def banking77(folder: Path) -> Keys:
    files = {split: folder / f"{split}.csv" for split in ("train", "test")}
    return files | {"input": "text", "target": "category"}


def trec(folder: Path) -> Keys:
    return {"train": folder / "TREC.train", "test": folder / "TREC.test", "encoding": "latin-1"}


def ts_files(folder: Path) -> Keys:
    return {"train": folder / "*_TRAIN.ts", "test": folder / "*_TEST.ts"}


DATA_KEYS: dict[str, Callable[[Path], Keys]] = {
    "banking77": banking77,
    "trec": trec,
    "japanese_vowels": ts_files,
    "gunpoint": ts_files,
}


def baseline_accuracy(splits: Splits) -> float:
    """TF-IDF with logistic regression, or the nearest neighbour among series of one length."""
    is_text = splits.columns.kind == "text"
    steps = max(len(example.input) for example in splits.train)

    def inputs(examples: Sequence[Example]) -> list[Any]:
        return [" ".join(e.input) if is_text else resampled(e.input, steps) for e in examples]

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    linear = make_pipeline(words, LogisticRegression(C=10, max_iter=1000))
    model = linear if is_text else KNeighborsClassifier(1)
    model.fit(inputs(splits.train), [example.target for example in splits.train])
    return model.score(inputs(splits.test), [example.target for example in splits.test])


def resampled(values: np.ndarray, steps: int) -> np.ndarray:
    times = np.linspace(0, len(values) - 1, steps)
    return np.concatenate([np.interp(times, range(len(values)), channel) for channel in values.T])


def report(name: str, data: Keys) -> None:
    keys = {"name": name, "task": "classify", "data": data}
    accuracies, seconds = [], []
    for seed in SEEDS:
        started = time.monotonic()
        result = recurra.train(keys, [f"training.seed={seed}"])
        seconds.append(time.monotonic() - started)
        accuracies.append(result["metrics"]["test_accuracy"])
    job = load_job(keys)
    baseline = baseline_accuracy(read_splits(job.data.files(), job.data.columns()))
    each = ", ".join(f"{accuracy:.3f}" for accuracy in accuracies)
    print(
        f"| {name} | {statistics.mean(accuracies):.3f} | {each} | {baseline:.3f} "
        f"| {max(seconds):.0f} s |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=list(DATA_KEYS))
    arguments = parser.parse_args()
    for name in arguments.sets:
        if name not in DATA_KEYS or not (arguments.folder / name).is_dir():
            parser.error(f"Expected a folder in {arguments.folder} named one of {list(DATA_KEYS)}.")

    print("| Set | Test accuracy | Each seed | Baseline | Longest job |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RECURRA_HOME"] = f"{scratch}/home"
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        for name in arguments.sets:
            report(name, DATA_KEYS[name](arguments.folder / name))


if __name__ == "__main__":
    main()
