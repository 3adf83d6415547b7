"""A schema from training, and the first record of other data that departs from each column's."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0 import schema_pb2

from recurra.data.columns import Columns
from recurra.data.description import described
from recurra.data.store import Examples
from recurra.data.validation.statistics import MOST_RANKED

_THRESHOLD = 0.1  # Of the Jensen-Shannon divergence, which is 1 where nothing overlaps.
_WITH_TARGETS, _WITHOUT = "TRAINING", "SERVING"


def infer_schema(statistics: Any, targets: Sequence[str], columns: Columns) -> Any:
    schema = tfdv.infer_schema(statistics, False, max_string_domain_size=MOST_RANKED)
    schema.default_environment.extend([_WITH_TARGETS, _WITHOUT])
    strings = {each.path.step[0]: each.string_stats for each in statistics.datasets[0].features}
    for column in schema.feature:
        if column.type == schema_pb2.BYTES and not column.HasField("domain"):
            _list_values(column, strings[column.name], schema)
        # Any length is served, and so is any word.
        column.ClearField("value_count")
        if column.name in targets:
            column.not_in_environment.append(_WITHOUT)
        elif not columns.is_category(column.name):
            column.ClearField("domain_info")
        for comparator in (column.skew_comparator, column.drift_comparator):
            comparator.jensen_shannon_divergence.threshold = _THRESHOLD
    used = {column.domain for column in schema.feature}
    domains = [copy.copy(domain) for domain in schema.string_domain if domain.name in used]
    del schema.string_domain[:]
    schema.string_domain.extend(domains)
    return schema


def _list_values(column: Any, stats: Any, schema: Any) -> None:
    """TFDV takes strings of digits for numbers, and would then allow any."""
    column.ClearField("domain_info")
    if 0 < stats.unique <= MOST_RANKED:
        values = sorted(bucket.label for bucket in stats.rank_histogram.buckets)
        column.domain = schema.string_domain.add(name=column.name, value=values).name


def anomalies(statistics: Any, schema: Any, examples: Examples, columns: Columns) -> list[str]:
    environment = _WITHOUT if examples[0].target is None else _WITH_TARGETS
    chosen = environment if environment in schema.default_environment else None
    findings = []
    for _, anomaly in sorted(
        tfdv.validate_statistics(statistics, schema, chosen).anomaly_info.items()
    ):
        name = "".join(anomaly.path.step[:1])
        place = next(_offenders(name, schema, examples, columns), examples[0].place.file)
        findings.append(
            f"{place}: {name!r} departs from the schema. {anomaly.description.strip()[:300]} "
            "Correct the data, add such records to training, or edit the model's schema."
        )
    return findings


def _offenders(name: str, schema: Any, examples: Examples, columns: Columns) -> Iterator[Any]:
    """TFDV sees only statistics, so it cannot say where. Other rules than these get no line."""
    rules: Any = next((column for column in schema.feature if column.name == name), None)
    for part in examples.parts() if rules else ():
        batch = described(part, columns)
        if name not in batch.schema.names:
            return
        cells = batch.column(name)
        is_wrong = _outside(cells.value_lengths().to_numpy(), rules.value_count)
        parents = pc.list_parent_indices(cells).to_numpy()
        is_wrong[parents[_not_in_domain(cells.flatten(), rules, schema)]] = True
        yield from (part[row].place for row in np.flatnonzero(is_wrong))


def _not_in_domain(values: pa.Array, rules: Any, schema: Any) -> np.ndarray:
    kind = rules.WhichOneof("domain_info")
    is_numeric = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
    if kind in ("float_domain", "int_domain") and is_numeric:
        numbers, domain = values.to_numpy(), getattr(rules, kind)
        return _outside(numbers, domain) | (
            np.isnan(numbers) & getattr(domain, "disallow_nan", False)
        )
    if kind in ("domain", "string_domain") and not is_numeric:
        named = (domain for domain in schema.string_domain if domain.name == rules.domain)
        known = pa.array(list(next(named, rules.string_domain).value), values.type)
        return ~pc.is_in(values, known).to_numpy(zero_copy_only=False)
    return np.zeros(len(values), bool)


def _outside(values: np.ndarray, bounds: Any) -> np.ndarray:
    low = bounds.min if bounds.HasField("min") else -np.inf
    high = bounds.max if bounds.HasField("max") else np.inf
    return (values < low) | (values > high)
