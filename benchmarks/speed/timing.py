"""Contenders in processes of their own, which take turns, so that a slow spell falls on all."""

import importlib
import multiprocessing
import os
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np
from cases import Case, Step

from recurra.pipeline.launch import TRAINING_ENVIRONMENT

SECONDS_A_TURN = 0.15
ROUNDS = 5

_steps: dict[str, Step] = {}  # In a contender's process.


@contextmanager
def process(
    job_threads: bool, job_allocator: bool, **environment: str
) -> Iterator[ProcessPoolExecutor]:
    environment |= {"CUDA_VISIBLE_DEVICES": "", "PYTHONWARNINGS": "ignore"}
    environment |= TRAINING_ENVIRONMENT if job_allocator else {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with mock.patch.dict(os.environ, environment):
            pool.submit(_start, job_threads).result()  # The first task starts the process.
        yield pool


def _start(job_threads: bool) -> None:
    if job_threads:
        from recurra.pipeline.training.devices import use_training_threads

        use_training_threads()


def prepare(builder: str, case: Case, **options: Any) -> dict[str, np.ndarray]:
    """Builds and warms each mode of `module.function`. Returns their gradients."""
    module, function = builder.split(".")
    _steps.clear()
    _steps.update(getattr(importlib.import_module(module), function)(case, **options))
    # Three runs, as TorchScript optimises only after profiling two.
    return {mode: [step() for _ in range(3)][-1] for mode, step in _steps.items()}


def prepared(
    case: Any, contenders: dict[str, Any], processes: dict[str, ProcessPoolExecutor]
) -> dict[tuple[str, str], Any]:
    """What a step of each contender's each mode returns."""
    building = {n: p.submit(prepare, contenders[n][0], case) for n, p in processes.items()}
    return {(name, mode): d for name, f in building.items() for mode, d in f.result().items()}


def best_times(processes: dict[str, ProcessPoolExecutor]) -> dict[str, tuple[float, str]]:
    """The milliseconds and the mode of each. A name's settings follow it after a comma."""
    entries = [(n, m) for n, p in processes.items() for m in p.submit(fastest_modes).result()]
    rounds = [
        [processes[name].submit(take_turn, mode).result() for name, mode in entries]
        for _ in range(ROUNDS)
    ]
    best: dict[str, tuple[float, str]] = {}
    for milliseconds, (contender, mode) in sorted(zip(np.median(rounds, 0), entries, strict=True)):
        name, comma, setting = contender.partition(",")
        best.setdefault(name, (milliseconds, mode + comma + setting))
    return best


def fastest_modes() -> list[str]:
    """The best, and the next if it is near enough to have lost by chance."""
    times = {mode: take_turn(mode) for mode in _steps}
    best, *others = sorted(times, key=times.__getitem__)
    return [best, *(mode for mode in others[:1] if times[mode] < 2 * times[best])]


def take_turn(mode: str) -> float:
    """The median milliseconds of a step."""
    times: list[float] = []
    while sum(times) < SECONDS_A_TURN or len(times) < 3:
        started = time.perf_counter()
        _steps[mode]()
        times.append(time.perf_counter() - started)
    time.sleep(0.02)  # Idle threads spin for a while, and would slow the next contender.
    return 1000 * statistics.median(times)


def print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
