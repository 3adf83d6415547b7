"""How far a job has come, as snapshots that cross processes and HTTP."""

import time
from typing import Any

from recurra.pipeline.processes import Report

_SECONDS_BETWEEN_STEPS = 0.25


class Progress:
    """Each snapshot is whole, so a reader may miss any of them."""

    def __init__(self, report: Report) -> None:
        self.warnings: list[str] = []
        self._report = report
        self._state: dict[str, Any] = {"warnings": self.warnings}
        self._reported_at = 0.0

    def begin(self, stage: str) -> None:
        self.update(stage=stage, detail="", done=0, total=None)

    def update(self, **changes: Any) -> None:
        self._state |= changes
        self._reported_at = time.monotonic()
        self._report(self._state)

    def step(self, done: int, total: int, detail: str) -> None:
        if done == total or time.monotonic() - self._reported_at > _SECONDS_BETWEEN_STEPS:
            self.update(done=done, total=total, detail=detail)
