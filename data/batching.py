"""tf.data batches, bucketed by length into a few fixed shapes, since XLA compiles each shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

_SHORTEST_BUCKET = 8
# Bounds the memory of a batch of long sequences, which gets fewer rows.
_MAX_STEPS_IN_BATCH = 65_536


@dataclass(frozen=True)
class Batches:
    """One epoch. A batch has `steps`, their `mask`, `target`, and `weight` 0 in filler rows."""

    dataset: tf.data.Dataset
    count: int
    batch_size: int


def bucket_widths(lengths: np.ndarray, batch_size: int) -> list[int]:
    """Widths that double up to the longest row. A bucket with few rows is left to the next."""
    longest = max(1, int(lengths.max()))
    widths: list[int] = []
    width = _SHORTEST_BUCKET
    while 1.25 * width < longest:
        rows = np.sum((lengths <= width) & (lengths > max(widths, default=-1)))
        if rows >= 2 * batch_size or rows * longest > _MAX_STEPS_IN_BATCH:
            widths.append(width)
        width *= 2
    return [*widths, longest]


def make_batches(
    sequences: Sequence[np.ndarray],
    targets: np.ndarray,
    batch_size: int,
    replicas: int = 1,
    seed: int | None = None,
) -> Batches:
    """Batches whose rows divide evenly among `replicas`. With a seed, each epoch is shuffled."""
    lengths = np.array([len(sequence) for sequence in sequences])
    widths = bucket_widths(lengths, batch_size)
    buckets = np.searchsorted(widths, lengths)
    populations = np.bincount(buckets, minlength=len(widths))
    sizes = [
        replicas * math.ceil(min(batch_size, population, _MAX_STEPS_IN_BATCH // width) / replicas)
        for width, population in zip(widths, populations, strict=True)
    ]
    # Row i's steps start at starts[i]. Step 0 is the zero that padding points at.
    zero_step = np.zeros((1, *sequences[0].shape[1:]), sequences[0].dtype)
    all_steps = tf.constant(np.concatenate([zero_step, *sequences]))
    starts = np.cumsum(lengths) - lengths + 1
    starts, lengths, targets, buckets = map(tf.constant, (starts, lengths, targets, buckets))

    def size_of(bucket: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.constant(sizes, tf.int64), bucket)

    def assemble(rows: tf.Tensor) -> dict[str, tf.Tensor]:
        bucket = tf.gather(buckets, rows[0])
        filler = [[0, size_of(bucket) - tf.size(rows, tf.int64)]]
        weight = tf.pad(tf.ones_like(rows, tf.float32), filler)
        rows = tf.pad(rows, filler)
        steps = tf.range(tf.gather(tf.constant(widths, tf.int64), bucket))
        mask = (steps < tf.gather(lengths, rows)[:, None]) & (weight[:, None] > 0)
        positions = tf.where(mask, tf.gather(starts, rows)[:, None] + steps, 0)
        return {
            "steps": tf.gather(all_steps, positions),
            "mask": mask,
            "target": tf.gather(targets, rows),
            "weight": weight,
        }

    rows = tf.data.Dataset.range(len(sequences))
    if seed is not None:
        rows = rows.shuffle(len(sequences), seed=seed)
    dataset = rows.group_by_window(
        key_func=lambda row: tf.gather(buckets, row),
        reduce_func=lambda bucket, window: window.batch(size_of(bucket)),
        window_size_func=size_of,
    ).map(assemble)
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    count = sum(math.ceil(n / size) for n, size in zip(populations, sizes, strict=True))
    return Batches(dataset.with_options(options), count, batch_size)
