"""Encoded training data that is too large for memory, as files of raw arrays that tf.data reads.

Rows are dealt to the shards at random, so that each is a fair sample however the data was sorted.
"""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from recurra.data.batching import (
    MOST_STEPS_IN_BATCH,
    Batches,
    Shard,
    Targets,
    after_blank,
    batches_of,
    lengths_of,
)

BYTES_IN_SHARD = 32 << 20

_BLANKS = {"steps": 0, "targets": np.nan}


def write_shards(
    folder: Path, parts: Iterable[tuple[list[np.ndarray], Targets]], rows: int
) -> None:
    """`rows` is how many the parts have in all."""
    rng, count, layout = np.random.default_rng(0), 0, {}
    for sequences, targets in parts:
        by_step = {"steps": sequences} | ({"targets": targets} if isinstance(targets, list) else {})
        by_row = lengths_of(sequences, targets)
        by_row |= {} if isinstance(targets, list) else {"targets": targets}
        if not count:
            size = sum(row.nbytes + 8 for each in by_step.values() for row in each) / len(sequences)
            count = min(rows, math.ceil(rows * size / BYTES_IN_SHARD))
            firsts = {
                name: after_blank([each[0][:0]], _BLANKS[name]) for name, each in by_step.items()
            }
            firsts |= {name: array[:0] for name, array in by_row.items()}
            layout = {name: [a.dtype.name, [-1, *a.shape[1:]]] for name, a in firsts.items()}
            for shard in range(count):
                _append(folder, shard, firsts)
        # From a random shard on, or small parts would fill only the first ones.
        hands = np.array_split(rng.permutation(len(sequences)), min(count, len(sequences)))
        for shard, chosen in enumerate(hands, start=int(rng.integers(count))):
            arrays = {name: _joined(each, chosen) for name, each in by_step.items()}
            _append(folder, shard % count, arrays | {k: a[chosen] for k, a in by_row.items()})
    record = {"count": count, "layout": layout}
    (folder / "shards.json").write_text(json.dumps(record))


def read_batches(
    folder: Path, batch_size: int, seed: int, most_steps: int = MOST_STEPS_IN_BATCH
) -> Batches:
    record = json.loads((folder / "shards.json").read_bytes())

    def load(number: tf.Tensor) -> Shard:
        arrays = {}
        for name, (dtype, shape) in record["layout"].items():
            path = tf.strings.join([f"{folder}/", tf.strings.as_string(number), f".{name}"])
            arrays[name] = tf.reshape(tf.io.decode_raw(tf.io.read_file(path), dtype), shape)
        return Shard(**arrays)

    names = [name for name in record["layout"] if name.endswith("lengths")]
    lengths = [
        {
            name: np.fromfile(folder / f"{number}.{name}", np.int64).astype(np.int32)
            for name in names
        }
        for number in range(record["count"])
    ]
    return batches_of(lengths, load, batch_size, seed, most_steps)


def _joined(sequences: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    return np.concatenate([sequences[row] for row in rows.tolist()])


def _append(folder: Path, shard: int, arrays: dict[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        with (folder / f"{shard}.{name}").open("ab") as file:
            file.write(array.tobytes())
