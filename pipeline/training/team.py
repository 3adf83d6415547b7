"""What the workers of a cluster tell each other beside gradients, so that they stay in step."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.errors import InputError, RecurraError

_GROUP = 2**30  # Far from the keys of the strategy's own collectives.
_LOST_CONTACT = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)


class Team:
    """By default, one worker. All workers must make the same calls, in the same order."""

    def __init__(self, size: int = 1, is_chief: bool = True) -> None:
        self.size, self.is_chief = size, is_chief
        self._instances: dict[int, int] = {}  # A collective has one shape.

    def from_chief(self, numbers: Any) -> np.ndarray:
        return self._total(np.multiply(numbers, self.is_chief, dtype=float))

    def bytes_from_chief(self, content: bytes) -> bytes:
        if self.size == 1:
            return content
        (size,) = self.from_chief([len(content)]).astype(int)
        # As whole numbers, which sum exactly.
        words = np.frombuffer(content[:size].ljust(size + 4 - size % 4), "<u4")
        return self.from_chief(words).astype("<u4").tobytes()[:size]

    def agree(self, **facts: Any) -> None:
        """Raises in every worker, unless all have the same."""
        if self.size == 1:
            return
        hashes = [hashlib.sha256(json.dumps(fact).encode()) for fact in facts.values()]
        mine = np.array([int(each.hexdigest()[:10], 16) for each in hashes])
        for name, others in zip(facts, self._total(mine != self.from_chief(mine)), strict=True):
            if others:
                self._linger()
                raise InputError(
                    f"The chief and {others:.0f} of the other workers differ in their {name}. "
                    "Give each the same job, data, devices and versions."
                )

    def part(self) -> None:
        """The others succeed only if the chief gets this far, and then it needs them no longer."""
        try:
            self._total([0])
        except _LOST_CONTACT:
            if not self.is_chief:
                raise
        self._linger()

    @contextmanager
    def explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except _LOST_CONTACT as error:
            if self.size == 1:
                raise
            raise RecurraError(
                "Another worker has stopped or cannot be reached, and its own output may say why. "
                "Start all workers again, and they go on from the chief's last checkpoint."
            ) from error

    def _linger(self) -> None:
        """Until all have the last sum, which a worker's exit would cut short for the others."""
        with suppress(*_LOST_CONTACT):
            self._total([0])

    def _total(self, numbers: Any) -> np.ndarray:
        numbers = np.asarray(numbers, float)
        if self.size == 1:
            return numbers
        instance = self._instances.setdefault(numbers.size, len(self._instances) + 1)
        # Not by the strategy, which hangs if workers differ in their devices.
        with tf.device("CPU:0"):
            return tf.raw_ops.CollectiveReduceV2(
                input=numbers,
                group_size=self.size,
                group_key=_GROUP,
                instance_key=instance,
                ordering_token=[],
                merge_op="Add",
                final_op="Id",
            ).numpy()
