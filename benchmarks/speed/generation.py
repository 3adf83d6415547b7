"""Times a language model's tokens early and late in a text, in one call and through a stream."""

import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from timing import print_header, print_row

import recurra

ROUNDS = 15
TOKENS = (10, 1000, 3000)
SPAN = 50


def seconds(model: Any, instance: dict[str, Any], signature: str) -> float:
    started = time.perf_counter()
    model.servable.run([instance], signature)
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RECURRA_HOME"] = scratch
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        (text := Path(scratch, "text.txt")).write_text(Path(__file__).read_text() * 5)
        keys = {"name": "timed", "task": "generate", "data": {"train": text}}
        recurra.train(keys, ["training.epochs=1"])
        model = recurra.load("timed")
        calls = [{"text": "a", "max_tokens": tokens} for tokens in TOKENS]
        states = [model.servable.run([call], "step")[0]["state"] for call in calls]
        timed = [
            *(
                ({"text": "", "state": state, "max_tokens": tokens}, "step")
                for state in states
                for tokens in (1, SPAN)
            ),
            *((call, "sample") for call in calls),
        ]
        rounds = [[seconds(model, *each) for each in timed] for _ in range(ROUNDS)]
        medians = [1e6 * statistics.median(each) for each in zip(*rounds, strict=True)]
    print_header(
        "Tokens so far",
        "A step of one token, µs",
        f"A step of {SPAN}, µs a token",
        "One call for all so far, µs a token",
    )
    for n, tokens in enumerate(TOKENS):
        figures = medians[2 * n], medians[2 * n + 1] / SPAN, medians[2 * len(TOKENS) + n] / tokens
        print_row(f"{tokens:,}", *(f"{each:.0f}" for each in figures))


if __name__ == "__main__":
    main()
