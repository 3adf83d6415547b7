"""The one training loop: epochs, early stopping, and the best weights kept."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from recurra.data.batching import Batches
from recurra.errors import InputError
from recurra.pipeline.job import TrainingOptions
from recurra.pipeline.training.schedule import Schedule
from recurra.pipeline.training.steps import Scores, Steps, Totals

Metrics = dict[str, float]


@dataclass(frozen=True)
class Outcome:
    epochs: int
    best_epoch: int
    best_metrics: Metrics
    stopped_by: str  # The job key: epochs, patience or max_minutes.


def fit(
    model: keras.Model,
    scores: Scores,
    train: Batches,
    validation: Batches,
    options: TrainingOptions,
    strategy: tf.distribute.Strategy,
    on_step: Callable[[int, int, int], None],
    on_epoch: Callable[[int, Metrics], None],
) -> Outcome:
    """Leaves `model`, built in the strategy's scope, with the weights of its best epoch.

    That is the last epoch whose validation loss is within `options.tolerance` of the lowest.
    `on_step` gets the epoch, the steps done and the steps planned.
    """
    assert options.epochs is not None
    started = time.monotonic()
    endless = strategy.experimental_distribute_dataset(train.dataset.repeat().prefetch(2))
    held_out = strategy.experimental_distribute_dataset(validation.dataset.cache())
    steps = Steps(model, scores, strategy, endless.element_spec, train.batch_size, options)
    schedule = Schedule(
        options.learning_rate, options.epochs * train.count, 60 * options.max_minutes
    )
    batches = iter(endless)

    def train_epoch(epoch: int) -> Iterator[Totals]:
        for batch in islice(batches, train.count):
            before = time.monotonic()
            seed = np.array([options.seed, schedule.step], np.int32)
            yield steps.train(batch, np.float32(schedule.rate), seed)
            shape = tuple(strategy.experimental_local_results(batch["mask"])[0].shape)
            now = time.monotonic()
            schedule.advance(shape, now - before, now - started)
            on_step(epoch, schedule.step, schedule.total)
            if schedule.finished:
                return

    lowest_loss = math.inf
    for epoch in count(1):
        metrics = {"learning_rate": schedule.rate}
        metrics |= _means("train", train_epoch(epoch))
        metrics |= _means("validation", map(steps.validate, held_out))
        on_epoch(epoch, metrics)
        lowest_loss = min(lowest_loss, metrics["validation_loss"])
        if metrics["validation_loss"] <= lowest_loss + (options.tolerance or 0):
            best_epoch, best_metrics, best_weights = epoch, metrics, model.get_weights()
        if schedule.finished or epoch - best_epoch >= (options.patience or math.inf):
            break
    model.set_weights(best_weights)
    limit = "max_minutes" if schedule.shortened else "epochs"
    return Outcome(epoch, best_epoch, best_metrics, limit if schedule.finished else "patience")


def _means(split: str, batches: Iterable[Totals]) -> Metrics:
    sums: Any = Counter()
    for totals in batches:
        sums.update({name: float(total) for name, total in totals.items()})
        if not math.isfinite(sums["loss"]):
            raise InputError(
                f"The {split} loss became {sums['loss']}. Lower training.learning_rate."
            )
    weight = sums.pop("weight")
    return {f"{split}_{name}": total / weight for name, total in sums.items()}
