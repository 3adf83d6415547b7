"""How far each column's values lie from those of training, by TFDV's skew and drift comparators."""

import copy
from typing import Any, NamedTuple

import tensorflow_data_validation as tfdv

_BUCKETS = 20
# Two samples of one source diverge by about 0.18 (buckets - 1) (1/n + 1/m). This is twice that.
_CHANCE = 0.36 * _BUCKETS
_REFERENCE = {"skew": "serving_statistics", "drift": "previous_statistics"}


class Distance(NamedTuple):
    column: str
    measure: str
    value: float
    threshold: float  # The schema's, and what chance would add with so few records.

    @property
    def is_large(self) -> bool:
        return self.value > self.threshold

    def finding(self, file: str) -> str:
        return (
            f"{file}: {self.column!r} is distributed unlike the training data: its {self.measure} "
            f"is {self.value:.2f}, over {self.threshold:.2f}. Check its units and its source, or "
            "train on data like this."
        )


def distances(statistics: Any, training: Any, schema: Any, comparator: str) -> list[Distance]:
    ours, theirs = _with_common_buckets(statistics, training)
    found = tfdv.validate_statistics(ours, schema, **{_REFERENCE[comparator]: theirs})
    chance = _CHANCE * sum(1 / each.datasets[0].num_examples for each in (ours, theirs))
    return [
        Distance(info.path.step[0], "largest change in a share", m.value, m.threshold + chance)
        if m.type == m.L_INFTY
        else Distance(info.path.step[0], "Jensen-Shannon divergence", m.value, m.threshold + chance)
        for info in found.drift_skew_info
        for m in getattr(info, f"{comparator}_measurements")
    ]


def _with_common_buckets(statistics: Any, training: Any) -> tuple[Any, Any]:
    """Training's commonest strings, and all others as one. Rare ones would differ by chance."""
    pair = copy.deepcopy(statistics), copy.deepcopy(training)
    commonest = {
        column.path.step[0]: [
            b.label for b in column.string_stats.rank_histogram.buckets[:_BUCKETS]
        ]
        for column in training.datasets[0].features
    }
    for column in (column for each in pair for column in each.datasets[0].features):
        if column.HasField("string_stats"):
            buckets = column.string_stats.rank_histogram.buckets
            counts = {bucket.label: bucket.sample_count for bucket in buckets}
            kept = {label: counts.get(label, 0) for label in commonest.get(column.path.step[0], [])}
            others = column.string_stats.common_stats.tot_num_values - sum(kept.values())
            del buckets[:]
            for label, count in [*kept.items(), ("\0others", others)]:
                if count > 0:
                    buckets.add(label=label, sample_count=count)
    return pair
