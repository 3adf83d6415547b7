"""The keys whose defaults depend on the data."""

import math
import statistics
from collections.abc import Sequence

from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.media.music import KEYS
from recurra.pipeline.tasks.generate.examples import is_running
from recurra.pipeline.tasks.generate.options import Job
from recurra.pipeline.training.defaults import training_defaults

_MIN_UPDATES = 1000
_WINDOW = 64
_ROWS = 32
_LONGEST_UNTRUNCATED = 512
_MUSIC_UPDATES = 5000
_MUSIC_EPOCHS = 100
_MUCH_MUSIC = 50_000  # In steps.


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    if splits.columns.kind == "roll":
        return _for_music(job, splits)
    rows, are_characters = len(splits.train), job.data.tokens == "char"
    if is_running(splits):
        job = job.with_defaults(training={"truncate_every": _WINDOW, "batch_size": _ROWS})
        rows = round(rows * statistics.mean(lengths) / (job.training.truncate_every or 1)) + 1
    elif max(lengths) > _LONGEST_UNTRUNCATED:
        job = job.with_defaults(training={"truncate_every": _LONGEST_UNTRUNCATED})
    # Subwords differ from one version to the next, and so does what one of them costs.
    metric = "bits_per_character" if job.data.tokens == "subword" else "cross_entropy"
    return job.with_defaults(
        model={
            "dropout": 0.1 if are_characters else 0.4,
            "embedding": 64 if are_characters else 192,
        },
        training=training_defaults(job.training, splits, _MIN_UPDATES, rows) | {"tolerance": 0.0},
        promotion={"metric": metric},
    )


def _for_music(job: Job, splits: Splits) -> Job:
    if job.promotion.metric not in (None, "cross_entropy"):
        raise InputError(f"promotion.metric: music has no {job.promotion.metric}. Drop it.")
    rows, steps = len(splits.train), splits.train.sizes.sum(dtype=int) // KEYS
    job = job.with_defaults(training={"batch_size": 4 if rows < 500 else 8 if rows < 5000 else 32})
    updates = min(_MUSIC_UPDATES, _MUSIC_EPOCHS * math.ceil(rows / (job.training.batch_size or 1)))
    if "cell" not in (given := job.model.model_fields_set) and not job.model.cell_options:
        usual = {"cell": "gru", "units": 256, "weight_dropout": 0.2}
        job = job.with_values(model={key: usual[key] for key in usual.keys() - given})
    return job.with_defaults(
        model={"dropout": 0.2, "transpose": 0.0 if steps > _MUCH_MUSIC else 0.7},
        training=training_defaults(job.training, splits, updates) | {"tolerance": 0.0},
        promotion={"metric": "cross_entropy"},
    )
