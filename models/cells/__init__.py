"""One cell a file. The file's name is what `model.cell` says in a job."""

import importlib
import pkgutil

from recurra.models.cell import Cell


def _cell_in(name: str) -> type[Cell]:
    module = importlib.import_module(f"{__name__}.{name}")
    (cell,) = (
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Cell)
        and value.__module__ == module.__name__
    )
    return cell


CELLS = {module.name: _cell_in(module.name) for module in pkgutil.iter_modules(__path__)}
