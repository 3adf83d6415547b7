"""The keys whose defaults depend on the data."""

import math
from collections.abc import Sequence

import numpy as np

from recurra.data.splits import Splits
from recurra.pipeline.tasks.texts import plain
from recurra.pipeline.tasks.transcribe.options import Job
from recurra.pipeline.training.defaults import ROWS_MEASURED, training_defaults

_MIN_UPDATES = 6000
_MOST_EPOCHS = 200
_STRIDES = (8, 6, 4, 3, 2)
_STEPS_A_TOKEN = 1.5  # That the stride leaves to all but the most crowded hundredth of the rows.
_USUAL_STEPS_A_TOKEN = 2.5
_FEW_WORDS = 30


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    words = {word for text in splits.train.target_texts() for word in text.split()}
    tokens = job.data.target_tokens or ("space" if len(words) <= _FEW_WORDS else "char")
    texts = [plain(example.target[0]) for example in splits.train.at_most(ROWS_MEASURED)]
    counts = [len(text if tokens in ("char", "subword") else text.split()) for text in texts]
    crowded, usual = np.percentile(np.divide(lengths, np.maximum(counts, 1)), [1, 50])
    room = min(crowded / _STEPS_A_TOKEN, usual / _USUAL_STEPS_A_TOKEN) if job.model.filters else 1

    rows = len(splits.train)
    # CTC needs many updates to find its first alignment, and each long row is many lessons.
    job = job.with_defaults(training={"batch_size": 4 if rows < 200 else 8 if rows < 5000 else 32})
    updates = min(_MIN_UPDATES, _MOST_EPOCHS * math.ceil(rows / (job.training.batch_size or 1)))
    return job.with_defaults(
        data={"target_tokens": tokens},
        model={"dropout": 0.25, "stride": next((s for s in _STRIDES if s <= room), 1)},
        training=training_defaults(job.training, splits, updates) | {"tolerance": 0.0},
        promotion={"metric": "wer" if tokens == "space" else "cer"},
    )
