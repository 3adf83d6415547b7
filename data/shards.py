"""Lists of examples as Arrow files. A shard's places and labels are kept in its store's index."""

from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from recurra.data.examples import Example

_NAMED = ("series", "group", "time")


def write_shard(path: Path, examples: Sequence[Example]) -> None:
    first, columns = examples[0], {}
    for field in ("input", "target", "static", *_NAMED):
        sample, values = getattr(first, field), [getattr(each, field) for each in examples]
        if isinstance(sample, np.ndarray):
            dtype = "uint8" if sample.dtype == np.uint8 else "float64"
            arrays = [value.astype(dtype, copy=False).tobytes() for value in values]
            step = ",".join(map(str, (dtype, *sample.shape[1:])))
            columns[f"{field} array {step}"] = pa.array(arrays, pa.large_binary())
        elif isinstance(sample, bytes):
            columns[f"{field} value 0"] = pa.array(values, pa.large_binary())
        elif isinstance(sample, tuple):
            for n, column in enumerate(zip(*values, strict=True)):
                kind = pa.string() if isinstance(column[0], str) else pa.float64()
                columns[f"{field} tuple {n}"] = pa.array(column, kind)
        elif isinstance(sample, list):
            columns[f"{field} list 0"] = pa.array(values, pa.list_(pa.string()))
        elif sample is not None and field in _NAMED:
            columns[f"{field} value 0"] = pa.array(values)
    write_table(path, pa.table(columns))


def read_shard(path: Path, rows: np.ndarray, places: Any, labels: Any) -> list[Example]:
    table = read_table(path)
    table = table if len(rows) == len(table) else table.take(rows)
    fields: dict[str, Any] = dict.fromkeys(_NAMED, repeat(None))
    fields |= {"target": labels, "static": repeat(())}
    tuples: dict[str, list[list[Any]]] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        field, form, step = name.split()
        values = column.to_pylist() if form == "list" else column.to_numpy().tolist()
        if form == "tuple":
            tuples.setdefault(field, []).append(values)
        elif form == "array":
            dtype, *sizes = step.split(",")
            shape = (-1, *map(int, sizes))
            fields[field] = [np.frombuffer(value, dtype).reshape(shape) for value in values]
        else:
            fields[field] = values
    fields |= {field: zip(*columns, strict=True) for field, columns in tuples.items()}
    in_order = ("input", "target", *_NAMED, "static")
    return list(map(Example, places, *(fields[name] for name in in_order)))


def write_table(path: Path, table: pa.Table) -> None:
    with pa.ipc.new_file(str(path), table.schema) as file:
        file.write_table(table)


def read_table(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
