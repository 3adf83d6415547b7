"""What the workers of a cluster tell each other beside gradients, so that they stay in step."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.errors import InputError, RecurraError
from recurra.pipeline.cluster import Cluster

_LOST_CONTACT = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)


class Team:
    """By default, one worker. All workers must make the same calls, in the same order."""

    def __init__(self, strategy: Any = None, size: int = 1, is_chief: bool = True) -> None:
        self.strategy, self.size, self.is_chief = strategy, size, is_chief
        signature = [tf.TensorSpec([None], tf.float64)]
        self._summed = tf.function(self._sum, input_signature=signature, autograph=False)

    @classmethod
    def joining(cls, cluster: Cluster) -> "Team":
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        try:
            strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
        except tf.errors.OpError as error:
            raise RecurraError(
                f"Cannot join the cluster as {cluster.address}: {error.message[:500]} Check that "
                "the port is free, and that every worker has just been started."
            ) from None
        return cls(strategy, len(cluster.addresses), cluster.is_chief)

    def from_chief(self, numbers: Any) -> np.ndarray:
        return self._total(np.multiply(numbers, self.is_chief, dtype=float))

    def bytes_from_chief(self, content: bytes) -> bytes:
        if self.size == 1:
            return content
        (size,) = self.from_chief([len(content)]).astype(int)
        # As whole numbers, which every device can sum exactly.
        words = np.frombuffer(content[:size].ljust(size + 4 - size % 4), "<u4")
        return self.from_chief(words).astype("<u4").tobytes()[:size]

    def agree(self, **facts: Any) -> None:
        """Raises in every worker, unless all have the same."""
        hashes = [hashlib.sha256(json.dumps(fact).encode()) for fact in facts.values()]
        mine = np.array([int(each.hexdigest()[:10], 16) for each in hashes])
        for name, others in zip(facts, self._total(mine != self.from_chief(mine)), strict=True):
            if others:
                self._linger()
                raise InputError(
                    f"The chief and {others:.0f} of the other workers differ in their {name}. "
                    "Give each the same job, all of the data, and the same versions of everything."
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
        return numbers if self.size == 1 else self._summed(numbers).numpy()

    def _sum(self, numbers: tf.Tensor) -> tf.Tensor:
        copies = self.strategy.run(tf.identity, (numbers,))
        in_a_worker = self.strategy.num_replicas_in_sync // self.size
        return self.strategy.reduce("SUM", copies, axis=None) / in_a_worker
