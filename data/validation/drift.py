"""How far each column's values lie from those of training, by TFDV's skew and drift comparators."""

import copy
from typing import Any, NamedTuple

import numpy as np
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
    measured = [
        Distance(info.path.step[0], "largest change in a share", m.value, m.threshold + chance)
        if m.type == m.L_INFTY
        else Distance(info.path.step[0], "Jensen-Shannon divergence", m.value, m.threshold + chance)
        for info in found.drift_skew_info
        for m in getattr(info, f"{comparator}_measurements")
    ]
    by_column = {distance.column: distance for distance in measured}
    now, before = _missing_shares(statistics), _missing_shares(training)
    for column in schema.feature:
        rule = getattr(column, f"{comparator}_comparator").jensen_shannon_divergence
        if column.name in now and column.name in before and rule.HasField("threshold"):
            change, threshold = abs(now[column.name] - before[column.name]), rule.threshold + chance
            if change > threshold:
                measure = "change in the share of missing values"
                by_column[column.name] = Distance(column.name, measure, change, threshold)
    return list(by_column.values())


def _missing_shares(statistics: Any) -> dict[str, float]:
    """The divergence is of the values that are there, and a column may have lost them all."""
    numbers = {each.path.step[0]: each.num_stats for each in statistics.datasets[0].features}
    return {
        name: max((each.num_nan for each in stats.histograms), default=0) / count
        for name, stats in numbers.items()
        if (count := stats.common_stats.tot_num_values)
    }


def _with_common_buckets(statistics: Any, training: Any) -> tuple[Any, Any]:
    """Each sample's own buckets would differ by chance: in rare words, or around whole numbers."""
    pair = copy.deepcopy(statistics), copy.deepcopy(training)
    trained = {column.path.step[0]: column for column in training.datasets[0].features}
    for column in (column for each in pair for column in each.datasets[0].features):
        reference = trained.get(column.path.step[0], column)
        if column.HasField("string_stats"):
            _by_commonest(column.string_stats, reference.string_stats)
        elif column.num_stats.histograms and reference.num_stats.histograms:
            _by_quantiles(column.num_stats, reference.num_stats)
    return pair


def _by_commonest(stats: Any, reference: Any) -> None:
    """Training's commonest strings, and all others as one."""
    buckets = stats.rank_histogram.buckets
    counts = {bucket.label: bucket.sample_count for bucket in buckets}
    kept = {b.label: counts.get(b.label, 0) for b in reference.rank_histogram.buckets[:_BUCKETS]}
    others = stats.common_stats.tot_num_values - sum(kept.values())
    del buckets[:]
    for label, count in [*kept.items(), ("\0others", others)]:
        if count > 0:
            buckets.add(label=label, sample_count=count)


def _by_quantiles(stats: Any, reference: Any) -> None:
    """Buckets with equal shares of training's values, and one beyond each end of them."""
    (values, counts), (trained, _) = _quantiles(stats), _quantiles(reference)
    if not len(values) or not len(trained):
        return
    ends = trained[np.linspace(0, len(trained) - 1, _BUCKETS - 1).astype(int)]
    edges = np.unique([np.nextafter(reference.min, -np.inf), *ends[1:]])
    totals = np.bincount(np.searchsorted(edges, values), counts, len(edges) + 1)
    buckets = next(each for each in stats.histograms if each.type == each.STANDARD).buckets
    del buckets[:]
    for number, total in enumerate(totals):
        buckets.add(low_value=number, high_value=number + 1, sample_count=total)


def _quantiles(stats: Any) -> np.ndarray:
    """Values, and how many each stands for."""
    buckets = (b for each in stats.histograms if each.type == each.QUANTILES for b in each.buckets)
    return np.reshape([(b.high_value, b.sample_count) for b in buckets], (-1, 2)).T
