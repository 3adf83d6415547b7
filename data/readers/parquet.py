"""Parquet, a few thousand rows at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.data import grid
from recurra.data.columns import Columns
from recurra.data.table import Records, Row, find_columns, opened
from recurra.errors import InputError

SUFFIXES = (".parquet", ".pq")

_VALUES_IN_BATCH = 1 << 20


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    import pyarrow as pa
    from pyarrow import parquet

    with opened(path) as source:
        try:
            file = parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
            header = file.schema_arrow.names
            if grid.has_range(wanted, header):
                find_columns(header, header, path.name)  # Refuses two of one name.
                rows = _rows(file, header, path.name)
                yield from grid.records(
                    rows, grid.Header(header, 1), wanted, Row(path.name, 1), options
                )
            else:
                names = [header[position] for position in find_columns(wanted, header, path.name)]
                yield from _rows(file, names, path.name)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(f"Cannot read {path.name} as Parquet ({error}).") from None


def _rows(file: Any, names: list[str], source: str) -> Records:
    row = 0
    for batch in file.iter_batches(_batch_size(file.metadata), columns=set(names)):
        for cells in zip(*(_cells(batch.column(name)) for name in names), strict=True):
            row += 1
            yield Row(source, row), list(cells)


def _batch_size(metadata: Any) -> int:
    if not metadata.num_rows:
        return 1
    group = metadata.row_group(0)
    values = sum(group.column(n).num_values for n in range(group.num_columns))
    return max(1, min(8192, _VALUES_IN_BATCH * group.num_rows // max(1, values)))


def _cells(column: Any) -> list[Any]:
    """As JSON would hold them."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_dictionary(kind):
        return _cells(column.dictionary_decode())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind):
        return [cell and cell.isoformat() for cell in column.to_pylist()]
    if pa.types.is_duration(kind):
        return [cell if cell is None else cell.total_seconds() for cell in column.to_pylist()]
    if pa.types.is_decimal(kind):
        return column.cast(pa.float64()).to_pylist()
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return column.cast(pa.large_string()).to_pylist()
    is_flat = not pa.types.is_nested(kind) and not column.null_count
    return column.to_numpy(zero_copy_only=False).tolist() if is_flat else column.to_pylist()
