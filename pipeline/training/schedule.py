"""The learning rate, over as many steps as the epochs and the time budget allow."""

import math
from collections.abc import Hashable

_WARM_UP = 0.05
_STEPS_THAT_PREDICT = 5
# The rest of the budget is for validation, and for error in the estimate.
_SHARE_FOR_STEPS = 0.9


class Schedule:
    """A linear warm-up, then a cosine that reaches zero at `total`.

    While the planned steps fit the budget, time has no effect, and so a run repeats exactly.
    """

    def __init__(self, peak_rate: float, planned_steps: int, budget_seconds: float) -> None:
        self.step = 0
        self.total = self._planned = planned_steps
        self._peak_rate = peak_rate
        self._budget = budget_seconds
        self._shapes_seen: set[Hashable] = set()
        self._timed_steps = 0
        self._timed_seconds = 0.0

    @property
    def finished(self) -> bool:
        return self.step >= self.total

    @property
    def shortened(self) -> bool:
        return self.total < self._planned

    @property
    def rate(self) -> float:
        progress = (self.step + 0.5) / self.total
        return self._peak_rate * min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)

    @property
    def seconds_left(self) -> float | None:
        if self._timed_steps < _STEPS_THAT_PREDICT:
            return None
        return (self.total - self.step) * self._timed_seconds / self._timed_steps

    def resume(self, step: int, total: int) -> None:
        self.step, self.total = step, min(total, self._planned)

    def advance(self, shape: Hashable, step_seconds: float, elapsed_seconds: float) -> None:
        """Counts a step. The first of each `shape` is compiled, so its time predicts nothing."""
        self.step += 1
        if shape in self._shapes_seen:
            self._timed_steps += 1
            self._timed_seconds += step_seconds
        self._shapes_seen.add(shape)
        left = self._budget - elapsed_seconds
        if left <= 0:
            self.total = self.step
        elif self._timed_steps >= _STEPS_THAT_PREDICT:
            affordable = _SHARE_FOR_STEPS * left * self._timed_steps / self._timed_seconds
            self.total = min(self._planned, self.step + int(affordable))
