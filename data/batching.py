"""tf.data batches, bucketed by length into a few fixed shapes, since XLA compiles each shape."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from keras.utils import pad_sequences

from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.splits import Stream

# One for each row, or a list with an array [steps, channels] for each, which is padded with NaN.
Targets = np.ndarray | list[np.ndarray]

_SHORTEST_BUCKET = 8
# Bounds the memory of a batch of long sequences, which gets fewer rows.
_MAX_STEPS_IN_BATCH = 65_536
_STEPS_DRAWN_AT_ONCE = 32_768


@dataclass(frozen=True)
class Batches:
    """A batch has `steps`, their `mask`, `target`, and `weight` 0 in filler rows."""

    from_step: Callable[[int], tf.data.Dataset]  # Epoch after epoch, without that many batches.
    count: int  # In an epoch.
    batch_size: int

    @property
    def dataset(self) -> tf.data.Dataset:
        """The first epoch."""
        return self.from_step(0).take(self.count)


class Shard(NamedTuple):
    """Rows end to end. Step 0 is a blank, which padding points at."""

    steps: tf.Tensor
    lengths: tf.Tensor
    targets: tf.Tensor
    is_per_step: bool  # Whether `targets` lie as `steps` do, or are one a row.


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
    targets: Targets,
    batch_size: int,
    replicas: int = 1,
    seed: int | None = None,
) -> Batches:
    """From rows in memory."""
    lengths, is_per_step = np.array(list(map(len, sequences)), np.int64), isinstance(targets, list)
    joined = after_blank(list(targets), np.nan) if is_per_step else targets
    steps = tf.constant(after_blank(sequences, 0))
    shard = Shard(steps, tf.constant(lengths), tf.constant(joined), is_per_step)
    return batches_of([lengths], lambda _: shard, batch_size, replicas, seed)


def batches_of(
    lengths: Sequence[np.ndarray],
    load: Callable[[tf.Tensor], Shard],
    batch_size: int,
    replicas: int,
    seed: int | None,
) -> Batches:
    """Batches whose rows divide evenly among `replicas`. With a seed, each epoch is shuffled.

    `lengths` are those of each shard's rows. One shard at a time is in memory.
    """
    widths = bucket_widths(np.concatenate(lengths), batch_size)
    populations = np.array(
        [np.bincount(np.searchsorted(widths, each), minlength=len(widths)) for each in lengths]
    )
    sizes = [
        _rows_in_batch(min(batch_size, population), width, replicas)
        for width, population in zip(widths, populations.max(axis=0), strict=True)
    ]
    count = int(np.ceil(populations / sizes).sum())

    def order(size: tf.Tensor | int, draw: tf.Tensor) -> tf.data.Dataset:
        items = tf.range(size, dtype=tf.int64)
        if seed is not None:  # Stateless, so that a resumed job need not replay earlier epochs.
            items = tf.random.experimental.stateless_shuffle(items, tf.stack([seed, draw]))
        return tf.data.Dataset.from_tensor_slices(items)

    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        def of_shard(index: tf.Tensor) -> tf.data.Dataset:
            shard = load(index)
            rows = order(tf.size(shard.lengths), number * len(lengths) + index)
            return _bucketed(shard, rows, *(tf.constant(x, tf.int64) for x in (widths, sizes)))

        return order(len(lengths), -1 - number).flat_map(of_shard)

    def from_step(step: int) -> tf.data.Dataset:
        epochs = tf.data.Dataset.counter(step // count).flat_map(epoch)
        return _with_options(epochs.skip(step % count))

    return Batches(from_step, count, batch_size)


def _bucketed(
    shard: Shard, order: tf.data.Dataset, widths: tf.Tensor, sizes: tf.Tensor
) -> tf.data.Dataset:
    starts = tf.cumsum(shard.lengths, exclusive=True) + 1
    buckets = tf.searchsorted(widths, shard.lengths, out_type=tf.int64)

    def assemble(rows: tf.Tensor) -> dict[str, tf.Tensor]:
        bucket = tf.gather(buckets, rows[0])
        filler = [[0, tf.gather(sizes, bucket) - tf.size(rows, tf.int64)]]
        weight = tf.pad(tf.ones_like(rows, tf.float32), filler)
        rows = tf.pad(rows, filler)
        steps = tf.range(tf.gather(widths, bucket))
        mask = (steps < tf.gather(shard.lengths, rows)[:, None]) & (weight[:, None] > 0)
        positions = tf.where(mask, tf.gather(starts, rows)[:, None] + steps, 0)
        return {
            "steps": tf.gather(shard.steps, positions),
            "mask": mask,
            "target": tf.gather(shard.targets, positions if shard.is_per_step else rows),
            "weight": weight,
        }

    return order.group_by_window(
        key_func=lambda row: tf.gather(buckets, row),
        reduce_func=lambda bucket, window: window.batch(tf.gather(sizes, bucket)),
        window_size_func=lambda bucket: tf.gather(sizes, bucket),
    ).map(assemble)


def stream_batches(
    stream: Stream,
    feature: Feature,
    targets: Callable[[Sequence[Example]], Targets],
    batch_size: int,
    replicas: int = 1,
) -> Batches:
    """Endless batches of numbers with a target for each step, all of one shape."""
    B, T = _rows_in_batch(batch_size, stream.most_steps, replicas), stream.most_steps

    # Many at once, as each call from tf.data into Python costs as much as drawing a batch.
    def blocks(step: int) -> Iterator[dict[str, np.ndarray]]:
        examples = islice(stream.start(), step * B, None)
        while rows := list(islice(examples, B * max(1, _STEPS_DRAWN_AT_ONCE // (B * T)))):
            inputs = [example.input for example in rows]
            yield {
                "values": pad_sequences(inputs, T, feature.signature["values"].dtype.name, "post"),
                "length": np.array([len(steps) for steps in inputs], np.int32),
                "target": pad_sequences(targets(rows), T, "float32", "post", value=np.nan),
            }

    def encode(block: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        steps, mask = feature.encode(block)
        weight = tf.ones_like(block["length"], tf.float32)
        return {"steps": steps, "mask": mask, "target": block["target"], "weight": weight}

    K = targets([next(stream.start())])[0].shape[-1]
    specs = feature.signature | {"target": tf.TensorSpec([None, None, K], tf.float32)}

    def from_step(step: int) -> tf.data.Dataset:
        dataset = tf.data.Dataset.from_generator(lambda: blocks(step), output_signature=specs)
        return _with_options(dataset.map(encode).rebatch(B))

    return Batches(from_step, math.ceil(stream.epoch_size / B), batch_size)


def _rows_in_batch(wanted: int, width: int, replicas: int) -> int:
    return replicas * math.ceil(min(wanted, _MAX_STEPS_IN_BATCH // width) / replicas)


def after_blank(sequences: Sequence[np.ndarray], blank: float) -> np.ndarray:
    step = np.full((1, *sequences[0].shape[1:]), blank, sequences[0].dtype)
    return np.concatenate([step, *sequences])


def _with_options(dataset: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    # There is nothing to tune, and the tuner's thread can sleep for seconds before it ends.
    options.autotune.enabled = False
    return dataset.with_options(options)
