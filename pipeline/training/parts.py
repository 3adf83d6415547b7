"""Cuts a batch into equal parts, which replicas share, and which each works through in turn."""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from recurra.pipeline.training.gradients import Batch, added

# From a part and its number in the batch to a nest of sums over its rows.
OfPart = Callable[[Batch, tf.Tensor], Any]


class Parts:
    """Every worker makes the whole batch and keeps its own rows, so none is lost or read twice."""

    def __init__(self, strategy: tf.distribute.Strategy, least: int) -> None:
        self._strategy, self._replicas = strategy, strategy.num_replicas_in_sync
        self._turns = math.ceil(least / self._replicas)

    def run(self, batch: Batch, of_part: OfPart, then: Callable[[Any], Any] = lambda x: x) -> Any:
        """Each replica calls `then` on the sum over all parts. Returns what the first one gets."""
        strategy = self._strategy

        def in_replica(share: Batch) -> Any:
            replica = tf.distribute.get_replica_context()
            sums = self._in_turn(share, of_part, self._turns * replica.replica_id_in_sync_group)
            return then(replica.all_reduce("SUM", sums))

        if self._replicas * self._turns > 1:
            size = self._turns * -(-_count(batch) // (self._replicas * self._turns))
            batch = strategy.experimental_distribute_values_from_function(
                lambda replica: _rows(batch, replica.replica_id_in_sync_group * size, size)
            )
        return strategy.experimental_local_results(strategy.run(in_replica, (batch,)))[0]

    def _in_turn(self, share: Batch, of_part: OfPart, first: tf.Tensor) -> Any:
        if self._turns == 1:
            return of_part(share, first)
        size = _count(share) // self._turns

        def add_part(turn: tf.Tensor, sums: Any) -> tuple[tf.Tensor, Any]:
            # Or parts would run at once, and take the memory that they are there to save.
            with tf.control_dependencies(tf.nest.flatten(sums)):
                part = _rows(share, turn * size, size)
            return turn + 1, added([sums, of_part(part, first + turn)])

        start = 1, of_part(_rows(share, 0, size), first)
        return tf.while_loop(lambda turn, _: turn < self._turns, add_part, start)[1]


def _count(batch: Batch) -> Any:
    return keras.ops.shape(batch["weight"])[0]


def _rows(batch: Batch, start: Any, size: Any) -> Batch:
    """Past the batch's end they are filler: copies, of no weight."""
    places, count = start + tf.range(size), _count(batch)
    rows = {name: tf.gather(tensor, places % count) for name, tensor in batch.items()}
    return rows | {"weight": tf.where(places < count, rows["weight"], 0.0)}
