"""MATLAB's `.mat`, up to version 7: each variable is a column, as an array or a cell array."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.table import Records, find_columns, from_columns, opened
from recurra.errors import InputError

SUFFIXES = (".mat",)
IS_PADDED = True
IS_HEAVY = True


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    from scipy.io import loadmat, whosmat

    with opened(path) as file:
        try:
            header = [name for name, *_ in whosmat(file)]
            names = [header[position] for position in find_columns(wanted, header, path.name)]
            variables = loadmat(file, variable_names=names)
        except InputError:
            raise
        except Exception as error:  # A damaged file raises errors of many kinds.
            raise InputError(f"Cannot read {path.name} ({error}). Save it with -v7.") from None
    columns = [_column(variables[name], f"{path.name}: {name!r}") for name in names]
    yield from from_columns(wanted, columns, path.name)


def _column(variable: Any, what: str) -> Any:
    kind = getattr(variable, "dtype", None) and variable.dtype.kind
    if kind == "O" and variable.size == max(variable.shape):
        cells = [_cell(cell, what) for cell in variable.flat]
        # MATLAB's own networks take [channels, steps]. It shows in which axis varies.
        shapes = [cell.shape for cell in cells if getattr(cell, "ndim", 0) == 2]
        if len({rows for rows, _ in shapes}) == 1 < len({columns for _, columns in shapes}):
            cells = [cell.T if hasattr(cell, "T") else cell for cell in cells]
        is_flat = all(min(shape) <= 1 for shape in shapes)
        cells = [cell.ravel() if is_flat and hasattr(cell, "T") else cell for cell in cells]
        is_scalar = all(getattr(cell, "size", 0) == 1 for cell in cells)
        return [cell.item() for cell in cells] if is_scalar else cells
    if kind == "U":
        return [text.rstrip() for text in variable.ravel().tolist()]  # A matrix pads its rows.
    _check_numbers(variable, 3, what)
    is_vector = variable.ndim == 2 and 1 in variable.shape
    return variable.ravel().tolist() if is_vector else variable


def _cell(cell: Any, what: str) -> Any:
    if cell.dtype.kind == "U":
        return " ".join(cell.ravel().tolist())
    cell = cell.toarray() if hasattr(cell, "toarray") else cell
    _check_numbers(cell, 2, what)
    return cell


def _check_numbers(array: Any, most_axes: int, what: str) -> None:
    if not hasattr(array, "flat") or array.dtype.kind not in "biuf" or array.ndim > most_axes:
        raise InputError(
            f"{what} cannot be read. Save a cell vector of texts or of [steps, channels] "
            "matrices, or an array [records, steps, channels]; cellstr and double convert others."
        )
