"""The cost of recurrent dropout, compiling for many lengths, and growth with the steps."""

import resource
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import timing
from cases import SHAPES, Case
from timing import print_header, print_row

BUILDER = "in_tensorflow.in_a_job"
ROUNDS = 9


def dropout_cost() -> None:
    print_header("Recurrent dropout of 0.2 adds", *(", ".join(map(str, s)) for s in SHAPES))
    with ExitStack() as stack:
        pools = {rate: stack.enter_context(timing.process(True, True)) for rate in (0, 0.2)}
        for kind in ("elman", "lstm", "gru"):
            costs = []
            for shape in SHAPES:
                case = Case(kind, shape, is_ragged=False)
                for rate, pool in pools.items():
                    pool.submit(timing.prepare, BUILDER, case, recurrent_dropout=rate).result()
                rounds = [
                    [pool.submit(timing.take_turn, "XLA").result() for pool in pools.values()]
                    for _ in range(ROUNDS)
                ]
                costs.append(statistics.median(dropped / plain - 1 for plain, dropped in rounds))
            print_row(kind, *(f"{cost:.0%}" for cost in costs))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def growth() -> None:
    print_header("LSTM, 32 ragged rows, 64 to 128", "ms", "µs a step", "Peak MiB of the process")
    for steps in (100, 1000, 3000, 10_000):
        with timing.process(True, True) as pool:
            pool.submit(timing.prepare, BUILDER, Case("lstm", (32, steps, 64, 128), True)).result()
            turns = [pool.submit(timing.take_turn, "XLA").result() for _ in range(ROUNDS)]
            milliseconds, megabytes = statistics.median(turns), pool.submit(peak_megabytes).result()
        per_step = 1000 * milliseconds / steps
        print_row(f"{steps:,} steps", f"{milliseconds:.3g}", f"{per_step:.0f}", f"{megabytes:.0f}")


def train_on_sixty_lengths() -> int:
    """Two epochs through a job's batching and trainer. Returns the number of buckets."""
    import keras
    import tensorflow as tf

    from recurra.data.batching import bucket_widths, make_batches
    from recurra.models import LSTMCell, Recurrent
    from recurra.pipeline.training.gradients import Gradients

    lengths = np.repeat(np.arange(3, 183, 3), 40)
    rows = [np.ones((length, 4), "float32") for length in lengths]
    batches = make_batches(rows, np.zeros(len(rows), "float32"), 32, seed=0).dataset
    inputs = {"steps": keras.Input((None, 4)), "mask": keras.Input((None,), dtype="bool")}
    model = keras.Model(inputs, Recurrent(LSTMCell(8))(inputs["steps"], mask=inputs["mask"]))
    gradients = tf.function(
        Gradients(model, lambda outputs, _: {"loss": outputs[:, 0]}),
        input_signature=[batches.element_spec, tf.TensorSpec([2], tf.int32)],
    )
    for batch in batches.repeat(2):
        gradients(batch, [0, 0])
    return len(bucket_widths(lengths, 32))


def compiling() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with timing.process(True, True, XLA_FLAGS=f"--xla_dump_to={folder}") as pool:
            buckets = pool.submit(train_on_sixty_lengths).result()
        compiled = len(list(Path(folder).glob("*differentiate*before_optimizations.txt")))
    print(f"\nSixty lengths fall into {buckets} buckets, and XLA compiles {compiled} times.")


if __name__ == "__main__":
    dropout_cost()
    growth()
    compiling()
