"""Times a whole training step of `transcribe`'s default architecture, against its peers.

No contender varies its input, and all rows are equally long, so the peers need no mask.
"""

import math
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import timing
from cases import Step
from timing import print_header, print_row

CONTENDERS = {
    "Job": ("transcribe.in_a_job", True, True),
    "PyTorch": ("transcribe.pytorch", False, True),
    "Keras": ("transcribe.stock_keras", False, False),
    "Keras, job's threads": ("transcribe.stock_keras", True, True),
}
HEIGHT, WIDTH, DROPOUT = 40, 128, 0.25
# Our convolutions as strided ones: filters, kernel and stride, along time and height.
LAYERS = [(16, (6, 6), (2, 2)), (32, (4, 4), (2, 2)), (48, (3, 6), (1, 2))]


class Case(NamedTuple):
    rows: int
    columns: int
    tokens: int
    alphabet: int

    def batch(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        ink = rng.integers(256, size=(self.rows, self.columns, HEIGHT), dtype=np.uint8)
        return ink, rng.integers(2, self.alphabet, (self.rows, self.tokens), np.int32)


def in_a_job(case: Case) -> dict[str, Step]:
    import tensorflow as tf

    from recurra.data.features.image import ImageFeature
    from recurra.pipeline.job_file import parse_job
    from recurra.pipeline.tasks.transcribe.transcriber import Transcriber
    from recurra.pipeline.training.devices import Devices
    from recurra.pipeline.training.steps import Steps

    options = {"dropout": DROPOUT, "stride": 4, "augment": False}
    job: Any = parse_job(
        {"name": "a", "task": "transcribe", "data": {"train": "a"}, "model": options}
    )
    model, (ink, ids) = (
        Transcriber(ImageFeature(HEIGHT), job, case.alphabet, case.tokens),
        case.batch(),
    )
    batch = {
        "steps": tf.constant(ink),
        "mask": tf.ones(ink.shape[:2], tf.bool),
        "target": tf.constant(ids[..., None], tf.float32),
        "weight": tf.ones(case.rows),
    }
    specs = {name: tf.TensorSpec.from_tensor(tensor) for name, tensor in batch.items()}
    steps = Steps(model, lambda s, _: s, Devices(), specs, case.rows, job.training)
    size, given = model.count_params(), (batch, np.float32(0.001), np.zeros(2, np.int32))
    return {"graph": lambda: (size, float(steps.train(*given)["loss"]))}


def stock_keras(case: Case) -> dict[str, Step]:
    import keras
    import tensorflow as tf
    from keras import layers

    model = keras.Sequential(
        [
            keras.Input((case.columns, HEIGHT, 1)),
            *(layers.Conv2D(*each, padding="same", activation="relu") for each in LAYERS),
            layers.Reshape((case.columns // 4, -1)),
            layers.Dense(WIDTH),
            layers.LayerNormalization(),
            layers.Dropout(DROPOUT),
            layers.Bidirectional(layers.LSTM(WIDTH, return_sequences=True)),
            layers.Dropout(DROPOUT),
            layers.Dense(case.alphabet),
        ]
    )
    optimizer = keras.optimizers.AdamW(global_clipnorm=1.0)
    optimizer.build(weights := model.trainable_variables)
    ink, ids = map(tf.constant, case.batch())
    steps = tf.fill([case.rows], case.columns // 4)

    def train(ink: Any, is_sparse: bool) -> Any:
        with tf.GradientTape() as tape:
            logits = model(tf.cast(ink, tf.float32)[..., None] / 255, training=True)
            if is_sparse:
                loss = tf.nn.ctc_loss(
                    tf.sparse.from_dense(ids), logits, None, steps, False, None, 0
                )
            else:
                loss = keras.losses.ctc(ids, logits)
            loss = tf.reduce_mean(loss)
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    size, graph = model.count_params(), tf.function(train)
    return {
        "Keras's CTC": lambda: (size, float(graph(ink, False))),
        "TensorFlow's CTC": lambda: (size, float(graph(ink, True))),
    }


def pytorch(case: Case) -> dict[str, Step]:
    import torch
    from torch import nn

    convolutions, channels = nn.Sequential(), 1
    for filters, kernel, stride in LAYERS:
        margin = tuple((k - s) // 2 for k, s in zip(kernel, stride, strict=True))
        convolutions.extend([nn.Conv2d(channels, filters, kernel, stride, margin), nn.ReLU()])
        channels = filters
    dense = nn.Sequential(
        nn.Linear(channels * HEIGHT // 8, WIDTH), nn.LayerNorm(WIDTH), nn.Dropout(DROPOUT)
    )
    lstm = nn.LSTM(WIDTH, WIDTH, bidirectional=True)
    head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(2 * WIDTH, case.alphabet), nn.LogSoftmax(2))
    model = nn.ModuleList([convolutions, dense, lstm, head])
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    size = sum(w.numel() for name, w in model.named_parameters() if "bias_hh" not in name)
    ink, ids = map(torch.tensor, case.batch())
    lengths = [case.columns // 4] * case.rows, [case.tokens] * case.rows

    def train() -> Any:
        optimizer.zero_grad()
        steps = convolutions(ink[:, None] / 255).permute(2, 0, 1, 3).flatten(2)
        (loss := nn.functional.ctc_loss(head(lstm(dense(steps))[0]), ids, *lengths)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return size, loss.item()

    return {"eager": train}


def main() -> None:
    print_header("Rows, columns, tokens, alphabet", "ms", "Against PyTorch", "Against Keras")
    with ExitStack() as stack:
        processes = {n: stack.enter_context(timing.process(*c[1:])) for n, c in CONTENDERS.items()}
        for case in (Case(8, 640, 50, 80), Case(32, 200, 12, 30)):
            steps = timing.prepared(case, CONTENDERS, processes)
            assert len({size for size, _ in steps.values()}) == 1, f"Weights differ: {steps}"
            assert all(math.isfinite(loss) for _, loss in steps.values()), steps
            times = timing.best_times(processes)
            ours = times["Job"][0]
            ratios = (f"{times[p][0] / ours:.2f} ({times[p][1]})" for p in ("PyTorch", "Keras"))
            print_row(", ".join(map(str, case)), f"{ours:.0f}", *ratios)


if __name__ == "__main__":
    main()
