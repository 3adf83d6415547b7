"""The data report: one HTML page that loads nothing, unlike TFDV's own viewer."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from recurra.data.validation import Validation

_MAX_COLUMNS = 100


def write_report(path: Path, name: str, validation: Validation, findings: Sequence[str]) -> None:
    datasets = {split: lists.datasets[0] for split, lists in validation.statistics.items()}
    columns: dict[str, dict[str, Any]] = defaultdict(dict)
    for split, dataset in datasets.items():
        for column in dataset.features:
            columns[column.path.step[0]][split] = _summarise(column)
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True).render(
        name=name,
        records={split: dataset.num_examples for split, dataset in datasets.items()},
        findings=findings,
        distances={(k, d.column): d for k, each in validation.distances.items() for d in each},
        columns=list(columns.items())[:_MAX_COLUMNS],
        columns_left_out=max(0, len(columns) - _MAX_COLUMNS),
    )
    path.write_text(page, encoding="utf-8")


def _summarise(column: Any) -> dict[str, Any]:
    if column.HasField("num_stats"):
        stats = column.num_stats
        histogram = stats.histograms[0] if stats.histograms else None
        facts = {
            "mean": f"{stats.mean:.4g} ± {stats.std_dev:.4g}",
            "range": f"{stats.min:.4g} to {stats.max:.4g}",
            "missing": f"{histogram.num_nan if histogram else 0:,}",
        }
        buckets = histogram.buckets if histogram else []
        bars = [(f"{b.low_value:.4g} to {b.high_value:.4g}", b.sample_count) for b in buckets]
    else:
        stats = column.string_stats
        facts = {"distinct values": f"{stats.unique:,}"}
        bars = [(top.value, top.frequency) for top in stats.top_values]
    common = stats.common_stats
    if common.max_num_values > 1:
        span = f"{common.min_num_values:,} to {common.max_num_values:,}"
        facts["steps"] = f"{span}, mean {common.avg_num_values:,.1f}"
    tallest = max((count for _, count in bars), default=0) or 1
    return {
        "facts": facts,
        "is_histogram": column.HasField("num_stats"),
        "ends": [f"{stats.min:.4g}", f"{stats.max:.4g}"] if column.HasField("num_stats") else [],
        "bars": [(label, round(count), 100 * count / tallest) for label, count in bars],
    }
