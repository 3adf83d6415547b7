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
