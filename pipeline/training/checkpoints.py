"""All that training needs to go on exactly as if it had never stopped."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from recurra.pipeline.archives import read_archive, write_archive
from recurra.pipeline.training.team import Team

Metrics = dict[str, float]

_LEAST_SECONDS_BETWEEN = 5
_SHARE_OF_TIME = 0.01


@dataclass
class State:
    """The next batch and its random draws follow from the job's seed and `step` alone."""

    step: int = 0
    planned_steps: int = 0
    seconds: float = 0.0
    first_rate: float = 0.0  # Of the epoch under way, as are `sums`.
    sums: Metrics = field(default_factory=dict)
    history: list[Metrics] = field(default_factory=list)  # Of each finished epoch.
    lowest_loss: float = math.inf
    best_epoch: int = 0
    stopped_by: str | None = None  # The job key: epochs, patience or max_minutes.
    variables: list[np.ndarray] = field(default_factory=list)  # The weights, and the optimizer's.
    best_weights: list[np.ndarray] = field(default_factory=list)


class Checkpoints:
    """One file, which each save replaces. Only a team's chief has it, and the rest no `path`."""

    def __init__(self, path: Path | None, team: Team | None = None) -> None:
        self._path, self._team = path, team or Team()
        self._due_at = time.monotonic() + _LEAST_SECONDS_BETWEEN

    @property
    def is_due(self) -> bool:
        return self._path is not None and time.monotonic() >= self._due_at

    def load(self) -> State:
        path = self._path or Path("The chief's checkpoint")
        is_here = self._path is not None and path.exists()
        content = self._team.bytes_from_chief(path.read_bytes() if is_here else b"")
        return State(**read_archive(path, content)) if content or is_here else State()

    def save(self, state: State) -> None:
        """Unless a number in it has overflowed: then the last good one stays."""
        started = time.monotonic()
        record = dict(vars(state))
        arrays = {name: record.pop(name) for name in ("variables", "best_weights")}
        if self._path and all(np.isfinite(variable).all() for variable in state.variables):
            write_archive(self._path, record, **arrays)
        now = time.monotonic()
        self._due_at = now + max(_LEAST_SECONDS_BETWEEN, (now - started) / _SHARE_OF_TIME)
