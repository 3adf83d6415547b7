"""TFDV's statistics of each split, a schema from training alone, and what departs from it.

This package is the only one that imports TFDV.
"""

import platform
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from recurra.errors import DamagedError, InputError, RecurraError

# Ahead of the libraries that come with it, whose own failures would explain nothing.
try:
    import tensorflow_data_validation as tfdv
except ImportError as error:
    _here = f"{platform.system()} {platform.machine()} {' '.join(platform.libc_ver())}".strip()
    raise RecurraError(
        f"TensorFlow Data Validation cannot load on {_here} with Python "
        f"{platform.python_version()}: {error}. It loads on x86-64 Linux with Python 3.11, on "
        "x86-64 Linux with glibc 2.39 or later and Python 3.12 or 3.13, and on Apple silicon "
        "with Python 3.11 to 3.13. Install Recurra afresh on one of those."
    ) from error

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorflow_metadata.proto.v0 import schema_pb2, statistics_pb2

from recurra.data.columns import Columns
from recurra.data.description import target_names
from recurra.data.splits import Splits
from recurra.data.store import Examples
from recurra.data.validation.drift import Distance, distances
from recurra.data.validation.schema import anomalies, infer_schema
from recurra.data.validation.statistics import statistics_of

SCHEMA = "schema.pbtxt"
_STATISTICS = "train_statistics.pb"


@dataclass
class Validation:
    columns: Columns
    schema: Any
    statistics: dict[str, Any]  # A DatasetFeatureStatisticsList for each split, training's first.
    anomalies: list[str] = field(default_factory=list)
    distances: dict[str, list[Distance]] = field(default_factory=dict)  # From training, by split.
    shifts: list[str] = field(default_factory=list)  # A finding for each that is too large.

    @classmethod
    def load(cls, folder: Path, columns: Columns) -> Self:
        """As `keep` left it, with any edits to the schema."""
        try:
            text = (folder / SCHEMA).read_text(encoding="utf-8-sig")
            schema = text_format.Parse(text, schema_pb2.Schema())
        except (text_format.ParseError, UnicodeError) as error:
            raise InputError(f"{folder / SCHEMA} is not a schema: {error}. Correct it.") from None
        try:
            stored = (folder / _STATISTICS).read_bytes()
            statistics = statistics_pb2.DatasetFeatureStatisticsList.FromString(stored)
        except DecodeError:
            raise DamagedError(f"{folder / _STATISTICS} is damaged. Restore it.") from None
        return cls(columns, schema, {"train": statistics})

    def add(self, name: str, examples: Examples, comparator: str | None) -> None:
        """Checks them against the schema, and with `skew` or `drift`, against training's values."""
        statistics = self.statistics[name] = statistics_of(examples, self.columns)
        self.anomalies += anomalies(statistics, self.schema, examples, self.columns)
        if comparator:
            found = distances(statistics, self.statistics["train"], self.schema, comparator)
            self.distances[name] = found
            self.shifts += [each.finding(examples[0].place.file) for each in found if each.is_large]

    def write(self, folder: Path) -> None:
        """In TFDV's own formats, which `load_schema_text` and `load_stats_text` read."""
        tfdv.write_schema_text(self.schema, str(folder / SCHEMA))
        for split, statistics in self.statistics.items():
            tfdv.write_stats_text(statistics, str(folder / f"{split}_statistics.pbtxt"))

    def keep(self, folder: Path) -> None:
        """What later data is checked against."""
        tfdv.write_schema_text(self.schema, str(folder / SCHEMA))
        (folder / _STATISTICS).write_bytes(self.statistics["train"].SerializeToString())


def validate(splits: Splits, columns: Columns) -> Validation:
    """`columns` are the splits' own, with the kind of token settled."""
    train = statistics_of(splits.train, columns)
    schema = infer_schema(train, target_names(splits.train, columns), columns)
    validation = Validation(columns, schema, {"train": train})
    for name, examples in list(splits.by_name().items())[1:]:
        validation.add(name, examples, "skew" if splits.is_given_apart(name) else None)
    return validation
