"""What `model.cell` can say, read from the cells' source: importing them would load TensorFlow."""

import ast
import importlib.util
from functools import cache
from pathlib import Path


@cache
def cell_files() -> dict[str, str]:
    """Each name, and the file in `recurra.models.cells` that has it."""
    models = importlib.util.find_spec("recurra.models")
    assert models is not None
    assert models.origin is not None
    files = sorted(Path(models.origin).with_name("cells").glob("[!_]*.py"))
    return {name: file.stem for file in files for name in _variants(file)}


def _variants(file: Path) -> list[str]:
    for statement in ast.parse(file.read_bytes()).body:
        match statement:
            case ast.Assign(targets=[ast.Name("VARIANTS")], value=literal):
                return list(ast.literal_eval(literal))
    return [file.stem]
