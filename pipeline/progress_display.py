"""A job's progress, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recurra.pipeline.processes import Report
from recurra.pipeline.terminal import note, time_left

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Report]:
    """A bar on a terminal, and occasional lines in a log."""
    warnings: list[str] = []
    with _bar() if sys.stderr.isatty() else _lines() as show:

        def on_progress(snapshot: dict[str, Any]) -> None:
            for warning in snapshot.get("warnings", []):
                if warning not in warnings:
                    warnings.append(warning)
                    note(f"Warning: {warning}")
            show({"detail": "", "done": 0, "total": None} | snapshot)

        yield on_progress


@contextmanager
def _bar() -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}"), BarColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        tasks: dict[str, Any] = {}

        def show(snapshot: dict[str, Any]) -> None:
            stage = snapshot["stage"]
            if stage not in tasks:
                for task in bar.task_ids:
                    bar.remove_task(task)
                tasks.clear()
                tasks[stage] = bar.add_task(stage, total=None)
            text = f"{stage} {snapshot['detail']}"
            bar.update(
                tasks[stage], description=text, completed=snapshot["done"], total=snapshot["total"]
            )

        yield show


@contextmanager
def _lines() -> Iterator[Report]:
    stage, shown_at = None, 0.0

    def show(snapshot: dict[str, Any]) -> None:
        nonlocal stage, shown_at
        if snapshot["stage"] != stage:
            stage, shown_at = snapshot["stage"], time.monotonic()
            note(stage)
        elif snapshot["total"] and time.monotonic() - shown_at > _SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            share = snapshot["done"] / snapshot["total"]
            note(f"  {share:4.0%} {snapshot['detail']}{time_left(snapshot)}")

    yield show
