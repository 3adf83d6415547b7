"""The keys whose defaults depend on the series' seasons, length and values."""

import math
from collections.abc import Sequence

import numpy as np

from recurra.data.frequency import DAY, WEEK, YEAR, Frequency
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.limits import MAX_WINDOW
from recurra.pipeline.tasks.forecast.examples import histories
from recurra.pipeline.tasks.forecast.options import Job

_EPOCHS = 10
_EPOCH_STEPS = 30, 400
_MANY_READINGS = 200_000
_HORIZONS_IN_WINDOW = 7
_SHORTEST_WINDOW, _LONGEST_WINDOW = 32, 1024
_SEGMENTS = 16
_MOST_FED_BACK = 100
_CYCLES_TO_LEARN = 2
_ZEROS_OF_DEMAND = 0.2


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    train, horizon, seasons = histories(splits.train), job.data.horizon, job.data.season
    assert horizon
    assert seasons
    longest = max(each.origin for each in train)
    # The next few steps follow from the latest ones, which a long window would only blur.
    longer = 2 * seasons[-1] if 4 * horizon >= seasons[0] else 0
    wanted = max(_HORIZONS_IN_WINDOW * horizon, 3 * seasons[0], longer, _SHORTEST_WINDOW)
    room = min(max(_LONGEST_WINDOW, 2 * horizon, 2 * seasons[0]), MAX_WINDOW, longest)
    window = job.model.window or min(wanted, room)
    segment = job.model.segment or _segment(window, horizon, seasons[0])
    if job.model.decoding == "autoregressive" and horizon > _MOST_FED_BACK * segment:
        raise InputError(
            f"model.decoding: autoregressive feeds back at most {_MOST_FED_BACK} segments. Set "
            f"model.segment to {math.ceil(horizon / _MOST_FED_BACK)} or more, or decode directly."
        )
    readings = np.concatenate([each.past.ravel() for each in histories(splits.train.sample)])
    is_demand = np.mean(readings[~np.isnan(readings)] == 0) > _ZEROS_OF_DEMAND
    windows = sum(each.past.size for each in train)
    has_scale = any(
        (each.timeline.usual_changes(seasons[0], each.origin)[0] > 0).any() for each in train[:100]
    )
    held_out = sum(each.input[0].size for each in splits.validation)
    epochs, is_large = job.training.epochs or _EPOCHS, windows >= _MANY_READINGS
    return job.with_defaults(
        data={"calendar": _calendar(job, longest)},
        model={
            "window": window,
            "segment": segment,
            "units": 128 if is_large else 64,
            "dropout": 0.1 if is_large else 0.3,
        },
        training={
            "batch_size": 32 if windows < 5000 else 128,
            "epochs": epochs,
            "patience": max(5, epochs // 2),
            "weight_decay": 0.1 if is_large else 1.0,
            # Of nearly equal epochs the last is the steadiest, as its learning rate was lowest.
            "tolerance": round(max(0.003, 0.3 / held_out**0.5), 3),
            # The median of mostly zeros is zero, and adds up to no demand at all.
            "loss": "squared" if is_demand else "absolute",
        },
        promotion={"metric": "rmse" if is_demand or not has_scale else "mase"},
    )


def epoch_steps(rows: int, horizon: int, batch_size: int) -> int:
    """Neighbouring windows share most of a long horizon, so fewer of them teach as much."""
    return int(np.clip(1.2 * rows / horizon**0.5 / batch_size, *_EPOCH_STEPS))


def _segment(window: int, horizon: int, season: int) -> int:
    """Gradients fade over hundreds of steps, so the layers read a few dozen stretches instead."""
    size = math.ceil((window + horizon) / _SEGMENTS)
    return season if size / 3 <= season <= 3 * size and 3 * season <= window else size


def _calendar(job: Job, longest: int) -> list[str]:
    """A cycle that the data goes through only once would be learnt by heart."""
    frequency = Frequency.parse(job.data.frequency or "1")
    cycles = {"day": DAY, "week": WEEK, "year": YEAR} if frequency.has_dates else {}
    steps = {name: seconds / frequency.span for name, seconds in cycles.items()}
    return [name for name, count in steps.items() if 2 <= count <= longest / _CYCLES_TO_LEARN]
