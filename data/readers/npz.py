"""NumPy's `.npz`: each array is a column, whose first axis is the records."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

from recurra.data.columns import Columns
from recurra.data.table import Records, find_columns, from_columns, opened
from recurra.errors import InputError
from recurra.limits import MAX_ARRAY_BYTES

SUFFIXES = (".npz",)
IS_PADDED = True

_DAMAGE = (BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, TokenError, ValueError)


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    import numpy as np

    try:
        with opened(path) as source, np.lib.npyio.NpzFile(source, allow_pickle=False) as file:
            if not file.files:
                return
            positions = find_columns(wanted, file.files, path.name)
            if sum(file.zip.infolist()[i].file_size for i in positions) > MAX_ARRAY_BYTES:
                raise InputError(
                    f"The arrays of {path.name} unpack to over the limit of "
                    f"{MAX_ARRAY_BYTES >> 30} GiB. Use fewer records, or a smaller dtype."
                )
            arrays = {file.files[i]: np.asarray(file[file.files[i]]) for i in positions}
    except _DAMAGE as error:
        raise InputError(
            f"Cannot read {path.name} ({error}). Save it with numpy.savez, as arrays of numbers or "
            "strings. Pad sequences of different lengths, and add an array called length."
        ) from None
    _check(arrays, path.name)
    arrays |= {
        k: np.char.decode(a, errors="replace") for k, a in arrays.items() if a.dtype.kind == "S"
    }
    yield from from_columns(wanted, list(map(_cells, arrays.values())), path.name)


def _check(arrays: dict[str, Any], file: str) -> None:
    for name, array in arrays.items():
        if array.dtype.kind not in "biufSU" or not 1 <= array.ndim <= 3:
            raise InputError(
                f"{file}: {name!r} is {array.dtype} of shape {array.shape}. Save real numbers or "
                "strings as [records], [records, steps] or [records, steps, channels]."
            )


def _cells(array: Any) -> Any:
    """Sequences of numbers stay arrays. The rest become what JSON would hold."""
    return array if array.ndim > 1 and array.dtype.kind != "U" else array.tolist()
