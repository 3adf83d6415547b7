"""TFRecord files of `Example` or `SequenceExample`. A feature list is a sequence of steps."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.table import Records, Row, pick, unzipped_name
from recurra.errors import InputError

SUFFIXES = (".tfrecord", ".tfrecords", ".tfrec")
IS_HEAVY = True


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    for place, example in _examples(path):
        # An Example is, byte for byte, a SequenceExample with only a context.
        features = {**example.context.feature, **example.feature_lists.feature_list}
        try:
            yield place, [_cell(each, options.encoding) for each in pick(wanted, features, place)]
        except UnicodeError:
            raise InputError(
                f"{place}: a feature is not {options.encoding} text. Set data.encoding."
            ) from None


def _examples(path: Path) -> Iterator[tuple[Row, Any]]:
    import tensorflow as tf
    from google.protobuf.message import DecodeError

    # tf.data would start TensorFlow's threads before the job has chosen them.
    from tensorflow.python.lib.io import _pywrap_record_io

    place = Row(path.name, 1)
    try:
        compression = "" if unzipped_name(path) == path else "GZIP"
        for record in _pywrap_record_io.RecordIterator(str(path), compression):
            yield place, tf.train.SequenceExample.FromString(record)
            place = Row(path.name, place.line + 1)
    except (tf.errors.OpError, DecodeError, MemoryError) as error:
        raise InputError(
            f"{place}: this is no whole Example or SequenceExample ({error}). A compressed file "
            "must end in .gz."
        ) from None


def _cell(feature: Any, encoding: str) -> Any:
    if hasattr(feature, "feature"):
        return [_cell(step, encoding) for step in feature.feature]
    kind = feature.WhichOneof("kind")
    values = list(getattr(feature, kind).value) if kind else []
    if kind == "bytes_list":
        values = [value.decode(encoding) for value in values]
    return values[0] if len(values) == 1 else values or None
