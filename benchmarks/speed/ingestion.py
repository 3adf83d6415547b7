"""Times reading, validating and encoding a CSV file, against pandas, TFDV and TextVectorization.

Each measurement has a process of its own. Times leave out its imports, and memory is its peak
resident size above what it had after them.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from rest_models import CLASSES, Case, example_of, use_home
from timing import print_header, print_row

STEPS_TIMED = 400
_DISTINCT_HALVES = 20_000


def write_text(path: Path, rows: int) -> dict[str, Any]:
    """Sorted by class, with about 11 words a row. Each joins two halves, so that few repeat."""
    rng, halves = np.random.default_rng(0), [[] for _ in range(CLASSES)]
    for text, label in (example_of(Case("text", 2, 9), rng) for _ in range(_DISTINCT_HALVES)):
        halves[label].append(text)
    with path.open("w") as file:
        file.write("text,label\n")
        for label, own in enumerate(halves):
            for first, second in rng.integers(len(own), size=(rows // CLASSES, 2)).tolist():
                file.write(f"{own[first]} {own[second]},class-{label}\n")
    return {"input": "text", "target": "label"}


def write_steps(path: Path, rows: int) -> dict[str, Any]:
    """A row a step: series of 50 steps of three channels."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("id,t,x,y,z,label\n")
        for series in range(rows // 50):
            label = series % CLASSES
            for t, (x, y, z) in enumerate(rng.normal(label, 1, (50, 3)).round(3).tolist()):
                file.write(f"{series},{t},{x},{y},{z},class-{label}\n")
    return {"input": ["x", "y", "z"], "target": "label", "series": "id", "time": "t"}


WRITERS = {"text": write_text, "steps": write_steps}


def ours(path: Path, keys: dict[str, Any], trains: bool) -> dict[str, float]:
    from recurra.pipeline.home import Home
    from recurra.pipeline.job_file import load_job
    from recurra.pipeline.run import read_data
    from recurra.pipeline.training.devices import use_training_threads
    from recurra.pipeline.training.trainer import Trainer

    use_training_threads()
    measure = _measuring()
    job = load_job({"name": "large", "task": "classify", "data": {"train": str(path)} | keys})
    trainer = Trainer(job, read_data(job, Home.current())[0], None)
    job, task = trainer.plan(job)
    trainer.validate(task)
    batches, _ = trainer.batches(job, task)
    figures = measure()
    return figures | ({"wait": _share_waiting(trainer, job, task, batches)} if trains else {})


def _share_waiting(trainer: Any, job: Any, task: Any, batches: Any) -> float:
    """Of the time of the default model's steps, fed as a job feeds them, once they are compiled."""
    from recurra.pipeline.training.steps import Steps

    dataset = batches.from_step(0).prefetch(2)
    model, size = trainer.first_model(job, task), batches.batch_size
    steps = Steps(model, task.scores, trainer.devices, dataset.element_spec, size, job.training)
    shapes, waiting, working, done = set(), 0.0, 0.0, time.perf_counter()
    for batch in islice(dataset, STEPS_TIMED):
        arrived = time.perf_counter()
        float(steps.train(batch, np.float32(0.001), np.zeros(2, np.int32))["loss"])
        if (shape := tuple(batch["mask"].shape)) in shapes:
            waiting, working = waiting + arrived - done, working + time.perf_counter() - arrived
        shapes.add(shape)
        done = time.perf_counter()
    return waiting / (waiting + working)


def peer(path: Path, keys: dict[str, Any]) -> dict[str, float]:
    import keras
    import pandas as pd
    import tensorflow as tf
    import tensorflow_data_validation as tfdv
    from apache_beam.options.pipeline_options import PipelineOptions

    measure = _measuring()
    frame = pd.read_csv(path)
    runner = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"
    statistics = tfdv.generate_statistics_from_csv(
        str(path), pipeline_options=PipelineOptions([runner])
    )
    tfdv.infer_schema(statistics)
    if "series" in keys:
        values = frame.sort_values(["id", "t"])[keys["input"]]
        ((values - values.mean()) / values.std()).to_numpy("float32")
    else:
        texts = tf.data.Dataset.from_tensor_slices(frame["text"].to_numpy()).batch(8192)
        vectorize = keras.layers.TextVectorization(30_000)
        vectorize.adapt(texts)
        list(texts.map(vectorize, num_parallel_calls=tf.data.AUTOTUNE))
    return measure()


def _measuring() -> Callable[[], dict[str, float]]:
    idle, started = psutil.Process().memory_info().rss, time.perf_counter()
    return lambda: {
        "seconds": time.perf_counter() - started,
        "MB": (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle) / 1e6,
    }


def apart(function: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000, 10_000_000])
    parser.add_argument("--kinds", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--peer-up-to", type=int, default=1_000_000, metavar="ROWS")
    arguments = parser.parse_args()
    ours_titles = ("Recurra, s", "MB", "Second job, s", "Waiting for input")
    print_header("Data", "Rows", "File, MB", *ours_titles, "Peer, s", "MB", "Peer / Recurra")
    for kind in arguments.kinds:
        for rows in arguments.rows:
            with tempfile.TemporaryDirectory() as folder:
                use_home(Path(folder, "home"))
                keys = WRITERS[kind](path := Path(folder, "train.csv"), rows)
                first, second = apart(ours, path, keys, False), apart(ours, path, keys, True)
                row = [kind, f"{rows:,}", f"{path.stat().st_size / 1e6:.0f}"]
                row += [f"{first['seconds']:.1f}", f"{first['MB']:.0f}"]
                row += [f"{second['seconds']:.1f}", f"{second['wait']:.1%}"]
                if rows <= arguments.peer_up_to:
                    seconds, megabytes = apart(peer, path, keys).values()
                    row += [
                        f"{seconds:.1f}",
                        f"{megabytes:.0f}",
                        f"{seconds / first['seconds']:.2f}",
                    ]
                print_row(*row)


if __name__ == "__main__":
    main()
