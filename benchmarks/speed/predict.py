"""Times `recurra predict` on a large file of texts, against stock Keras on the same network."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from timing import print_header, print_row

import recurra

WORDS, CLASSES, UNITS = 5000, 10, 128
COMPARED_ROWS, MANY_ROWS = 200_000, 1_000_000
STOCK_BATCH = 512


def write_texts(path: Path, rows: int) -> Path:
    """Words by Zipf's law, about eleven to a text."""
    rng = np.random.default_rng(rows)
    lengths = np.clip(rng.lognormal(2.3, 0.5, rows).astype(int), 1, 80)
    odds = 1 / np.arange(1, WORDS + 1)
    words = np.array([f"w{n}" for n in range(WORDS)], object)
    texts = np.split(rng.choice(words, lengths.sum(), p=odds / odds.sum()), lengths.cumsum()[:-1])
    lines = (f"{' '.join(text)},c{int(text[0][1:]) % CLASSES}\n" for text in texts)
    path.write_text("text,label\n" + "".join(lines))
    return path


def stock(source: str, output: str, order: str) -> None:
    import keras
    import pandas as pd
    import tensorflow as tf
    from keras import layers

    vectorize = layers.TextVectorization(vocabulary=[f"w{n}" for n in range(WORDS)])
    model = keras.Sequential(
        [
            layers.Embedding(WORDS + 2, UNITS, mask_zero=True),
            layers.Bidirectional(layers.LSTM(UNITS, return_sequences=True)),
            layers.GlobalMaxPooling1D(),
            layers.Dense(CLASSES, "softmax"),
        ]
    )
    texts = pd.read_csv(source).text
    if order == "sorted":
        texts = texts.sort_values(key=lambda each: each.str.count(" "))
    batches = tf.data.Dataset.from_tensor_slices(texts).batch(STOCK_BATCH).map(vectorize)
    answers = pd.DataFrame(model.predict(batches.prefetch(2), verbose=0), texts.index)
    answers.assign(label=answers.idxmax(axis=1)).sort_index().to_csv(output)


def measured(*command: object) -> tuple[float, float]:
    """Its seconds, and the most gigabytes that its processes held."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.25)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / 1e9


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RECURRA_HOME"] = scratch
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        data = {"train": write_texts(Path(scratch, "train.csv"), 10_000), "tokens": "word"}
        job = {"name": "timed", "task": "classify", "training": {"epochs": 1}}
        recurra.train(job | {"data": data | {"input": "text", "target": "label"}})
        few, many = (write_texts(Path(scratch, f"{n}.csv"), n) for n in (COMPARED_ROWS, MANY_ROWS))
        output = Path(scratch, "answers.csv")
        ours = sys.executable, "-m", "recurra", "predict", "timed", "--output", output
        theirs = sys.executable, __file__, few, output
        print_header("Program", "Rows", "Seconds", "Peak memory, GB")
        for name, rows, command in [
            ("Stock Keras", COMPARED_ROWS, (*theirs, "as given")),
            ("Stock Keras, sorted by length", COMPARED_ROWS, (*theirs, "sorted")),
            ("`recurra predict`", COMPARED_ROWS, (*ours, few)),
            ("`recurra predict`", MANY_ROWS, (*ours, many)),
        ]:
            seconds, gigabytes = measured(*command)
            print_row(name, f"{rows:,}", f"{seconds:.0f}", f"{gigabytes:.2f}")


if __name__ == "__main__":
    stock(*sys.argv[1:]) if sys.argv[1:] else main()
