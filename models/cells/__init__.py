"""One cell a file, found by scanning.

A file's `VARIANTS` maps each name that `model.cell` can say to the cell's options. It must be a
literal, as a job is checked without importing it. With no `VARIANTS`, the name is the file's.
"""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import partial

from recurra.models.cell import Cell


def _variants() -> Iterator[tuple[str, partial[Cell]]]:
    for file in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{file.name}")
        (cell,) = (
            value
            for value in vars(module).values()
            if isinstance(value, type)
            and issubclass(value, Cell)
            and value.__module__ == module.__name__
        )
        for name, options in getattr(module, "VARIANTS", {file.name: {}}).items():
            yield name, partial(cell, **options)


CELLS = dict(_variants())
