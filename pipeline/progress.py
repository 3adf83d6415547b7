"""How far a job has come, as snapshots that cross processes and HTTP, and as lines in its log."""

import logging
import threading
import time
from typing import Any

from recurra.pipeline.processes import Report

_SECONDS_BETWEEN_STEPS = 0.25

_log = logging.getLogger(__name__)


class Progress:
    """Each snapshot is whole, so a reader may miss any of them."""

    def __init__(self, report: Report) -> None:
        self.warnings: list[str] = []
        self._report = report
        self._lasting: dict[str, Any] = {"warnings": self.warnings}
        self._of_stage: dict[str, Any] = {}
        self._reported_at = 0.0
        self._lock = threading.Lock()  # Tracking reports from a thread of its own.

    @property
    def stage(self) -> str:
        return self._of_stage["stage"]

    def has(self, key: str) -> bool:
        return key in self._lasting

    def begin(self, stage: str) -> None:
        _log.info(stage)
        self._of_stage = {"stage": stage, "detail": "", "done": 0, "total": None}
        self.update()

    def step(self, done: int, total: int, **position: Any) -> None:
        if done == total or time.monotonic() - self._reported_at > _SECONDS_BETWEEN_STEPS:
            self._of_stage = self._of_stage | position | {"done": done, "total": total}
            self.update()

    def warn(self, *warnings: str) -> None:
        for warning in warnings:
            if warning not in self.warnings:
                _log.warning("Warning: %s", warning)
                self.warnings.append(warning)
        self.update()

    def update(self, **lasting: Any) -> None:
        with self._lock:
            self._lasting |= lasting
            self._reported_at = time.monotonic()
            self._report(self._of_stage | self._lasting)
