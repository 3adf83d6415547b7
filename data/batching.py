"""tf.data batches, bucketed by length into a few fixed shapes, since XLA compiles each shape."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from keras.utils import pad_sequences

from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.splits import Stream

# One for each row, or a list with an array [steps, channels] for each, which is padded with NaN.
# Those steps need not be the input's.
Targets = np.ndarray | list[np.ndarray]

_SHORTEST_BUCKET = 8
# Bounds the memory of a batch of long sequences, which gets fewer rows.
MOST_STEPS_IN_BATCH = 65_536
_BATCHES_WORTH_A_SHAPE = 100
_WHOLE = 1024  # A ratio of lengths is kept in these parts, so that widths round exactly.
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
    target_lengths: tf.Tensor | None = None  # If `targets` lie as `steps` do, and not one a row.


def bucket_widths(lengths: np.ndarray, batch_size: int) -> list[int]:
    """Widths that double up to the longest row. A bucket with few rows is left to the next.

    One with very many is halved, as its padding then costs more than compiling another shape.
    """
    longest = max(1, int(lengths.max()))
    widths: list[int] = []
    width = _SHORTEST_BUCKET

    def rows_up_to(width: int) -> int:
        return np.count_nonzero((lengths <= width) & (lengths > max(widths, default=-1)))

    while 1.25 * width < longest:
        if (rows := rows_up_to(width)) >= 2 * batch_size or rows * longest > MOST_STEPS_IN_BATCH:
            widths.append(width)
        between = width * 3 // 2
        if between < longest and rows_up_to(between) >= _BATCHES_WORTH_A_SHAPE * batch_size:
            widths.append(between)
        width *= 2
    return [*widths, longest]


def make_batches(
    sequences: Sequence[np.ndarray],
    targets: Targets,
    batch_size: int,
    seed: int | None = None,
    most_steps: int = MOST_STEPS_IN_BATCH,
) -> Batches:
    """From rows in memory."""
    lengths = lengths_of(sequences, targets)
    joined = after_blank(targets, np.nan) if isinstance(targets, list) else targets
    arrays = lengths | {"steps": after_blank(sequences, 0), "targets": joined}
    shard = Shard(**{name: tf.constant(array) for name, array in arrays.items()})
    return batches_of([lengths], lambda _: shard, batch_size, seed, most_steps)


def lengths_of(sequences: Sequence[np.ndarray], targets: Targets) -> dict[str, np.ndarray]:
    """As a `Shard` names them."""
    rows = {"lengths": sequences} | (
        {"target_lengths": targets} if isinstance(targets, list) else {}
    )
    return {name: np.array(list(map(len, each)), np.int64) for name, each in rows.items()}


def batches_of(
    shards: Sequence[dict[str, np.ndarray]],
    load: Callable[[tf.Tensor], Shard],
    batch_size: int,
    seed: int | None,
    most_steps: int,
) -> Batches:
    """With a seed, each epoch is shuffled.

    `shards` are as `lengths_of` gives them. One shard at a time is in memory.
    """
    steps, target_steps = (
        sum(int(shard.get(name, shard["lengths"]).sum()) for shard in shards)
        for name in ("lengths", "target_lengths")
    )
    ratio = max(1, round(_WHOLE * (target_steps + 1) / (steps + 1)))
    lengths = [_room_needed(np.maximum, ratio, **shard) for shard in shards]
    widths = bucket_widths(np.concatenate(lengths), batch_size)
    populations = np.array(
        [np.bincount(np.searchsorted(widths, each), minlength=len(widths)) for each in lengths]
    )
    target_widths = [-(-width * ratio // _WHOLE) for width in widths]
    sizes = [
        _rows_in_batch(min(batch_size, population), width, most_steps)
        for width, population in zip(
            map(max, widths, target_widths), populations.max(0), strict=True
        )
    ]
    count = int(np.ceil(populations / sizes).sum())

    shapes = tf.constant([widths, target_widths, sizes], tf.int64)

    def order(size: tf.Tensor | int, draw: tf.Tensor) -> tf.data.Dataset:
        items = tf.range(size, dtype=tf.int64)
        if seed is not None:  # Stateless, so that a resumed job need not replay earlier epochs.
            items = tf.random.experimental.stateless_shuffle(items, tf.stack([seed, draw]))
        return tf.data.Dataset.from_tensor_slices(items)

    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        def of_shard(index: tf.Tensor) -> tf.data.Dataset:
            shard = load(index)
            rows = order(tf.size(shard.lengths), number * len(lengths) + index)
            needed = _room_needed(tf.maximum, ratio, shard.lengths, shard.target_lengths)
            buckets = tf.searchsorted(shapes[0], needed, out_type=tf.int64)
            return _bucketed(shard, rows, buckets, tf.transpose(shapes))

        return order(len(lengths), -1 - number).flat_map(of_shard)

    def from_step(step: int) -> tf.data.Dataset:
        epochs = tf.data.Dataset.counter(step // count).flat_map(epoch)
        return with_options(epochs.skip(step % count))

    return Batches(from_step, count, batch_size)


def _room_needed(maximum: Any, ratio: int, lengths: Any, target_lengths: Any = None) -> Any:
    """The width that holds a row, where its target gets `ratio` times as much."""
    if target_lengths is None:
        return lengths
    return maximum(lengths, (target_lengths * _WHOLE + ratio - 1) // ratio)


def _bucketed(
    shard: Shard, order: tf.data.Dataset, buckets: tf.Tensor, shapes: tf.Tensor
) -> tf.data.Dataset:
    """`shapes` has each bucket's width, that of its targets, and its number of rows."""

    def places(lengths: tf.Tensor) -> Callable[..., tf.Tensor]:
        starts = tf.cumsum(lengths, exclusive=True) + 1

        def of(rows: tf.Tensor, weight: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
            steps = tf.range(width)
            mask = (steps < tf.gather(lengths, rows)[:, None]) & (weight[:, None] > 0)
            return tf.where(mask, tf.gather(starts, rows)[:, None] + steps, 0)

        return of

    of_steps = places(shard.lengths)
    of_targets = None if shard.target_lengths is None else places(shard.target_lengths)

    def assemble(rows: tf.Tensor) -> dict[str, tf.Tensor]:
        width, target_width, size = tf.unstack(tf.gather(shapes, tf.gather(buckets, rows[0])))
        filler = [[0, size - tf.size(rows, tf.int64)]]
        weight = tf.pad(tf.ones_like(rows, tf.float32), filler)
        rows = tf.pad(rows, filler)
        positions = of_steps(rows, weight, width)
        targets = of_targets(rows, weight, target_width) if of_targets else rows
        return {
            "steps": tf.gather(shard.steps, positions),
            "mask": positions > 0,
            "target": tf.gather(shard.targets, targets),
            "weight": weight,
        }

    sizes = shapes[:, 2]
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
    most_steps: int = MOST_STEPS_IN_BATCH,
) -> Batches:
    """Endless batches of numbers with a target for each step, all of one shape."""
    B, T = _rows_in_batch(batch_size, stream.most_steps, most_steps), stream.most_steps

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
        return with_options(dataset.map(encode).rebatch(B))

    return Batches(from_step, math.ceil(stream.epoch_size / B), batch_size)


def _rows_in_batch(wanted: int, width: int, most_steps: int) -> int:
    return max(1, int(min(wanted, most_steps // width)))


def after_blank(sequences: Sequence[np.ndarray], blank: float) -> np.ndarray:
    step = np.full((1, *sequences[0].shape[1:]), blank, sequences[0].dtype)
    return np.concatenate([step, *sequences])


def with_options(dataset: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    # There is nothing to tune, and the tuner's thread can sleep for seconds before it ends.
    options.autotune.enabled = False
    return dataset.with_options(options)
