"""The one training loop: epochs, early stopping, checkpoints, and the best weights kept."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import keras
import numpy as np

from recurra.data.batching import Batches
from recurra.errors import InputError
from recurra.pipeline.job import TrainingOptions
from recurra.pipeline.training.checkpoints import Checkpoints, Metrics, State
from recurra.pipeline.training.devices import Devices
from recurra.pipeline.training.gradients import Batch, Scores, Totals
from recurra.pipeline.training.schedule import Schedule
from recurra.pipeline.training.steps import Steps


class DivergedError(InputError):
    """The loss is no longer a number."""


class Position(NamedTuple):
    epoch: int
    epochs: int
    done: int  # In steps, as is `total`.
    total: int
    seconds_left: float | None


def fit(
    model: keras.Model,
    scores: Scores,
    train: Batches,
    validation: Batches,
    options: TrainingOptions,
    devices: Devices,
    checkpoints: Checkpoints,
    on_step: Callable[[Position], None],
    on_epoch: Callable[[int, Metrics], None],
) -> State:
    """Trains `model`, built in its strategy's scope, from the last checkpoint if there is one.

    The best epoch is the last whose validation `error`, or else loss, is within
    `options.tolerance` of the lowest.
    `on_epoch` first hears of the epochs that the checkpoint holds.
    """
    assert options.epochs is not None
    state = checkpoints.load()
    for epoch, metrics in enumerate(state.history, start=1):
        on_epoch(epoch, metrics)
    if state.stopped_by:
        return state

    started = time.monotonic() - state.seconds
    endless = train.from_step(state.step).prefetch(2)
    held_out = validation.dataset.cache()
    steps = Steps(
        model,
        scores,
        devices,
        endless.element_spec,
        train.batch_size,
        options,
        held_out.element_spec,
    )
    schedule = Schedule(
        options.learning_rate, options.epochs * train.count, 60 * options.max_minutes
    )
    if state.step:
        schedule.resume(state.step, state.planned_steps)
        for variable, value in zip(steps.variables, state.variables, strict=True):
            variable.assign(value)

    def save() -> None:
        state.step, state.planned_steps = schedule.step, schedule.total
        state.seconds = time.monotonic() - started
        # Once training has stopped, only the best weights are of use.
        variables = [] if state.stopped_by else [variable.numpy() for variable in steps.variables]
        checkpoints.save(replace(state, variables=variables))

    def train_epoch(epoch: int, batches: Iterator[Batch]) -> None:
        if not state.sums:
            state.first_rate = schedule.rate
        for batch in islice(batches, epoch * train.count - schedule.step):
            before = time.monotonic()
            seed = np.array([options.seed, schedule.step], np.int32)
            _add(state.sums, steps.train(batch, np.float32(schedule.rate), seed), "train", epoch)
            now = time.monotonic()
            # By one clock, or workers would differ in their rates and in where they stop.
            seconds = devices.team.from_chief([now - before, now - started]).tolist()
            schedule.advance(tuple(batch["mask"].shape), *seconds)
            epochs = math.ceil(schedule.total / train.count)
            on_step(Position(epoch, epochs, schedule.step, schedule.total, schedule.seconds_left))
            if schedule.finished:
                return
            if checkpoints.is_due:
                save()

    batches = iter(endless)
    while not state.stopped_by:
        epoch = len(state.history) + 1
        train_epoch(epoch, batches)
        held_out_sums: Metrics = {}
        for batch in held_out:
            _add(held_out_sums, steps.validate(batch), "validation", epoch)
        metrics = {"learning_rate": state.first_rate}
        metrics |= _means(state.sums, "train") | _means(held_out_sums, "validation")
        state.history.append(metrics)
        state.sums = {}
        loss = metrics.get("validation_error", metrics["validation_loss"])
        state.lowest_loss = min(state.lowest_loss, loss)
        if loss <= state.lowest_loss + (options.tolerance or 0):
            state.best_epoch, state.best_weights = epoch, model.get_weights()
        if schedule.finished:
            state.stopped_by = "max_minutes" if schedule.shortened else "epochs"
        elif epoch - state.best_epoch >= (options.patience or math.inf):
            state.stopped_by = "patience"
        if epoch == 1 or state.stopped_by:
            save()
        on_epoch(epoch, metrics)
    return state


def _add(sums: Metrics, totals: Totals, split: str, epoch: int) -> None:
    for name, total in totals.items():
        sums[name] = sums.get(name, 0.0) + float(total)
    if not math.isfinite(sums["loss"]):
        raise DivergedError(
            f"The {split} loss became {sums['loss']} in epoch {epoch}. Lower "
            "training.learning_rate, and keep training.clip_norm above 0."
        )


def _means(sums: Metrics, split: str) -> Metrics:
    return {f"{split}_{k}": total / sums["weight"] for k, total in sums.items() if k != "weight"}
