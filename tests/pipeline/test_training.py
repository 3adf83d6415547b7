import keras
import numpy as np
import pytest
import tensorflow as tf

from recurra.data.batching import make_batches
from recurra.pipeline.job import TrainingOptions
from recurra.pipeline.training.checkpoints import Checkpoints
from recurra.pipeline.training.devices import Devices
from recurra.pipeline.training.loop import fit
from recurra.pipeline.training.schedule import Schedule
from recurra.pipeline.training.steps import Steps


def constant_model():
    inputs = {
        "steps": keras.Input((1,), name="steps"),
        "mask": keras.Input((None,), dtype="bool", name="mask"),
    }
    dense = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
    return keras.Model(inputs, dense(inputs["steps"]))


def fit_constant(folder, **options):
    """Trains one number from 0 towards 3, while validation wants 1: it passes its best early."""
    model = constant_model()
    train, validation = (
        make_batches([np.ones(1, "float32")] * 5, np.full(5, target, "float32"), 4)
        for target in (3, 1)
    )
    losses = []
    outcome = fit(
        model,
        lambda outputs, target: {"loss": tf.abs(outputs[:, 0] - target)},
        train,
        validation,
        TrainingOptions(epochs=40, learning_rate=0.1, **options),
        Devices(),
        Checkpoints(folder / "checkpoint.npz"),
        lambda *_: None,
        lambda _, metrics: losses.append(metrics["validation_loss"]),
    )
    return outcome, losses, outcome.best_weights[0].item()


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    outcome, losses, weight = fit_constant(tmp_path, patience=3)
    assert outcome.best_epoch == np.argmin(losses) + 1
    assert (len(losses), outcome.stopped_by) == (outcome.best_epoch + 3, "patience")
    assert abs(weight - 1) == pytest.approx(min(losses), abs=1e-6)
    assert min(losses) < 0.1


def test_a_tolerance_keeps_the_last_epoch_that_is_nearly_best(tmp_path):
    outcome, losses, weight = fit_constant(tmp_path, tolerance=0.5)
    assert (len(losses), outcome.stopped_by) == (40, "epochs")
    assert 1.3 < weight < 1.6


@pytest.mark.parametrize(("clip_norm", "expected"), [(0, 1 + 0.74), (1, 2), (10, 1 + 0.74)])
def test_clipping_evens_out_a_large_gradient_and_a_small_one(clip_norm, expected):
    """Adam's second step is whole if the two gradients are equal, and 0.74 of that at 10 to 1."""
    assert weight_after([10, 1], clip_norm) == pytest.approx(expected, abs=0.01)


def test_a_gradient_that_overflows_is_dropped():
    assert weight_after([np.inf], clip_norm=1) == 0


def weight_after(slopes, clip_norm):
    model, options = constant_model(), TrainingOptions(clip_norm=clip_norm, weight_decay=0)
    batches = [
        make_batches([np.ones(1, "float32")], np.array([slope], "float32"), 1).dataset
        for slope in slopes
    ]
    steps = Steps(
        model,
        lambda outputs, slope: {"loss": -slope * outputs[:, 0]},
        Devices(),
        batches[0].element_spec,
        1,
        options,
    )
    for (batch,) in batches:
        steps.train(batch, 1.0, [0, 0])
    return model.get_weights()[0].item()


def test_a_spent_budget_ends_training(tmp_path):
    outcome, losses, _ = fit_constant(tmp_path, max_minutes=1e-9)
    assert (len(losses), outcome.stopped_by) == (1, "max_minutes")


def test_the_schedule_is_planned_to_end_within_the_budget():
    schedule, clock, rates = Schedule(1.0, planned_steps=10_000, budget_seconds=100), 0, []
    while not schedule.finished:
        rates.append(schedule.rate)
        seconds = 1 if schedule.step else 20  # The first step compiles.
        clock += seconds
        schedule.advance("one shape", seconds, clock)
    assert 90 <= clock <= 100
    assert max(rates) > 0.9
    assert rates[-1] < 0.01
