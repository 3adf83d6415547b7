"""The keys whose defaults depend on the data."""

from collections.abc import Sequence

from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.tasks.tag.examples import scheme_for
from recurra.pipeline.tasks.tag.options import Job
from recurra.pipeline.training.defaults import training_defaults

_MIN_UPDATES = 1500
_MOST_TAGS_FOR_CRF = 100  # Its cost grows with their square.


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    is_text, scheme = splits.columns.kind == "text", scheme_for(job, splits)
    metrics = ["accuracy", "macro_f1"] + ([] if is_text else ["event_f1"])
    metrics = ["span_f1", *metrics] if scheme != "none" else metrics
    if job.promotion.metric not in (None, *metrics):
        raise InputError(
            f"promotion.metric: these tags are not scored by {job.promotion.metric}. Choose from "
            f"{', '.join(metrics)}."
        )
    if job.model.crf and job.training.class_weights:  # Only now, as a warm start can bring one.
        raise InputError(
            "training.class_weights weighs single steps, and model.crf scores whole sequences. "
            "Drop one of them."
        )
    rows = len(splits.train)
    if not is_text:
        rows = max(rows, round(2 * rows * sum(lengths) / len(lengths) / job.training.window))
    suits_crf = is_text and job.model.bidirectional and not job.training.class_weights
    return job.with_defaults(
        data={"scheme": scheme},
        model={
            "dropout": 0.4 if is_text else 0.2,
            "crf": suits_crf and len(splits.train.label_counts()) <= _MOST_TAGS_FOR_CRF,
        },
        # Each row has many tags, so even a few held-out ones tell epochs apart.
        training=training_defaults(job.training, splits, _MIN_UPDATES, rows) | {"tolerance": 0.0},
        promotion={"metric": metrics[0]},
    )
