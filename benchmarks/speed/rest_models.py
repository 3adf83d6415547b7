"""Seeded synthetic data, and the classifiers that the serving benchmarks train on it."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import recurra
from recurra.pipeline.home import Home
from recurra.serving.repository import Repository

CLASSES = 8
CHANNELS = 10
WORDS = 10_000
TRAINING_ROWS = 1200
# Rounding differs between kernels and batch sizes by far less.
TOLERANCE = 2e-5

_ZIPF = np.cumsum(1 / np.arange(1, WORDS + 1))
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Case(NamedTuple):
    model: str
    shortest: int
    longest: int


CASES = {
    "text-short": Case("text", 5, 15),
    "text-long": Case("text", 150, 250),
    "numbers-short": Case("numbers", 15, 25),
    "numbers-long": Case("numbers", 100, 140),
}
MODELS = ("text", "numbers")


def cases_of(model: str) -> list[Case]:
    return [case for case in CASES.values() if case.model == model]


def _word(number: int) -> str:
    rest, last = divmod(number, len(_SYLLABLES))
    return (_word(rest) if rest else "") + _SYLLABLES[last]


def _text(length: int, label: int, rng: np.random.Generator) -> str:
    """Words by Zipf's law, of which some are moved to the label's own part of the vocabulary."""
    words = np.searchsorted(_ZIPF, rng.uniform(0, _ZIPF[-1], length))
    words = np.where(rng.random(length) < 0.3, words - words % CLASSES + label, words)
    return " ".join(map(_word, words.tolist())).capitalize() + "."


def _readings(length: int, label: int, rng: np.random.Generator) -> list[list[float]]:
    """Noisy waves. The label sets their frequency, and raises one channel."""
    angles = 0.3 * (label + 1) * np.arange(length)[:, None] + rng.uniform(0, 2 * np.pi, CHANNELS)
    return (
        (np.sin(angles) + np.eye(CHANNELS)[label] + rng.normal(0, 0.5, angles.shape))
        .round(3)
        .tolist()
    )


def example_of(case: Case, rng: np.random.Generator) -> tuple[Any, int]:
    length, label = rng.integers([case.shortest, 0], [case.longest + 1, CLASSES]).tolist()
    return (_text if case.model == "text" else _readings)(length, label, rng), label


def instances(case: Case, count: int) -> list[Any]:
    """Distinct, unseen in training, and as stock TF Serving takes them."""
    rng, found = np.random.default_rng([1, case.longest]), {}
    while len(found) < count:
        given, _ = example_of(case, rng)
        is_text = case.model == "text"
        found[str(given)] = given if is_text else {"values": given, "length": len(given)}
    return list(found.values())


def request_body(instance: Any) -> bytes:
    return json.dumps({"instances": [instance]}).encode()


def use_home(folder: Path) -> None:
    os.environ |= {"RECURRA_HOME": str(folder), "CUDA_VISIBLE_DEVICES": ""}
    for name in ("MLFLOW_TRACKING_URI", "RECURRA_TOKEN"):
        os.environ.pop(name, None)


@contextmanager
def workspace(keep: Path | None) -> Iterator[tuple[Path, Path]]:
    """A folder for the models, which holds RECURRA_HOME, and one that is always removed."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        use_home(folder / "home")
        yield folder, Path(scratch)


def train(model: str, folder: Path, versions: int = 1) -> None:
    """Until the model has that many versions, each from a seed of its own."""
    for seed in range(len(Repository(Home.current().models).versions(model)), versions):
        print(f"Training version {seed + 1} of {model}", file=sys.stderr)
        recurra.train(
            {
                "name": model,
                "task": "classify",
                "data": {"train": str(_write_data(model, folder)), "input": "x", "target": "y"},
                # A stride, the default for long signals, would make the long case a short one.
                "model": {"cell": "lstm", "units": 128}
                | ({} if model == "text" else {"stride": 1}),
                "training": {"epochs": 1, "seed": seed},
            }
        )


def _write_data(model: str, folder: Path) -> Path:
    rng, (short, long) = np.random.default_rng(0), cases_of(model)
    path = folder / f"{model}.jsonl"
    with path.open("w") as file:
        for row in range(TRAINING_ROWS):
            given, label = example_of(short if row % 4 else long, rng)
            print(json.dumps({"x": given, "y": f"class-{label}"}), file=file)
    return path
