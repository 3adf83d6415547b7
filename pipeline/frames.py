"""Data frames and arrays from Python, saved as Parquet so that they take the path of any file."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recurra.data.columns import SPLITS
from recurra.errors import InputError
from recurra.media import kind_named
from recurra.pipeline.home import Home

_OF_A_PAIR = ("input", "target")


def is_in_memory(data: Any) -> bool:
    is_pair = isinstance(data, tuple) and not all(isinstance(each, str | Path) for each in data)
    return is_pair or isinstance(data, Mapping) or hasattr(data, "shape")


def with_frames_saved(job: Mapping[str, Any]) -> Mapping[str, Any]:
    """Among the uploads, by content, where `recurra prune` clears them."""
    data = job.get("data")
    if not isinstance(data, Mapping):
        return job
    saved: dict[str, Any] = {k: _upload(data[k], k) for k in SPLITS if is_in_memory(data.get(k))}
    defaults: dict[str, str] = {}
    if "train" in saved and isinstance(data["train"], tuple):
        defaults = {name: name for name in _OF_A_PAIR}
    elif "train" in saved and isinstance(data["train"], Mapping) and "length" in data["train"]:
        is_used = "length" in str([value for key, value in data.items() if key not in SPLITS])
        defaults = {} if is_used or data.get("series") else {"length": "length"}
    return {**job, "data": defaults | dict(data) | saved}


def save_frame(data: Any, path: Path, names: tuple[str, ...] = _OF_A_PAIR) -> Path:
    """`data` is a pandas or Polars frame, a dictionary of columns, or a tuple of the `names`."""
    import pyarrow as pa
    from pyarrow import parquet

    if hasattr(data, "write_parquet"):
        data.write_parquet(path)
        return path
    if isinstance(data, tuple) and len(data) == len(names):
        data = dict(zip(names, map(_as_one_column, data), strict=True))
    if hasattr(data, "reset_index"):
        data = _with_times(data.to_frame(data.name or "value") if data.ndim == 1 else data)
    if hasattr(data, "reset_index") and any(data.index.names):
        # An id or a time is often the index.
        levels = [name for name in data.index.names if name and name not in data]
        data = data.reset_index(levels) if levels else data
    if not isinstance(data, Mapping) and not hasattr(data, "columns"):
        raise InputError("Give a frame, a dictionary of columns, or a pair (inputs, targets).")
    try:
        columns = [(str(name), _column(name, values)) for name, values in data.items()]
        parquet.write_table(pa.table([c for _, c in columns], [name for name, _ in columns]), path)
    except pa.ArrowException as error:
        raise InputError(f"The columns make no table: {error}.") from None
    return path


def _with_times(frame: Any) -> Any:
    """A pandas frame whose index of dates has a name, and so is kept."""
    if hasattr(frame.index, "to_timestamp"):
        frame = frame.to_timestamp()
    is_unnamed = frame.index.dtype.kind == "M" and not frame.index.name and "time" not in frame
    return frame.rename_axis("time") if is_unnamed else frame


def _as_one_column(values: Any) -> Any:
    """A frame in a pair is its only column, or has a column for each step."""
    if not hasattr(values, "columns"):
        return values
    array = values.to_numpy()
    if array.shape[1] == 1:
        return array[:, 0]
    if array.dtype.kind not in "biuf":
        raise InputError(
            "A frame in a pair needs one column, or numbers with a column for each step. Give one "
            "frame with the target in it, and name its columns in data.input and data.target."
        )
    return array


def _column(name: str, values: Any) -> Any:
    import numpy as np
    import pyarrow as pa

    if isinstance(values, np.ndarray) and values.ndim > 1 and values.dtype.kind in "biuf":
        column = pa.array(values.ravel().astype(np.float64))
        for axis in range(values.ndim - 1, 0, -1):
            offsets = np.arange(np.prod(values.shape[:axis]) + 1) * values.shape[axis]
            column = pa.LargeListArray.from_arrays(offsets, column)
        return column
    first = next(iter(values), None) if hasattr(values, "__len__") else None
    if isinstance(first, Path) or (kind_named(first) and os.path.isfile(str(first))):  # noqa: PTH113
        # They would otherwise be relative to where the table is saved.
        values = [str(Path(v).absolute()) if isinstance(v, str | Path) else v for v in values]
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = values.dt.to_timestamp()
    try:
        if getattr(values, "dtype", object) == object or getattr(values, "ndim", 1) > 1:  # noqa: E721
            values = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in values]
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(f"Column {name!r} must hold one type of value ({error}).") from None


def _upload(data: Any, split: str) -> Path:
    uploads = Home.current().uploads
    uploads.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=uploads, prefix=".") as scratch:
        path = save_frame(data, Path(scratch, f"{split}.parquet"))
        with path.open("rb") as file:
            folder = uploads / hashlib.file_digest(file, "sha256").hexdigest()
        folder.mkdir(exist_ok=True)
        os.utime(folder)
        return path.replace(folder / path.name)
