"""From a job's `model` section to a cell."""

import inspect
from typing import Any

from pydantic import create_model

from recurra.errors import InputError
from recurra.models import CELLS, Cell
from recurra.options import Options
from recurra.pipeline.job import ModelOptions
from recurra.pipeline.job_file import parse_options

# The job has keys of its own for these.
_SET_ELSEWHERE = {"self", "kwargs", "units", "dropout", "recurrent_dropout", "seed"}


def make_cell(options: ModelOptions) -> Cell:
    variant = CELLS[options.cell]
    given = _checked(variant.func, options.cell_options)
    for name, value in variant.keywords.items():
        if given.get(name, value) != value and value != "half":
            raise InputError(
                f"model.cell: {options.cell} means {name}: {value}, which model.cell_options "
                "contradicts. Drop that option, or start from the plain cell."
            )
    dropouts = {"dropout": options.input_dropout, "recurrent_dropout": options.recurrent_dropout}
    try:
        return variant(options.units, **dropouts, **given)
    except ValueError as error:
        raise InputError(f"model.cell {options.cell}: {error}") from None


def _checked(cell: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Against the constructor's annotations, with the messages of any other key of a job."""
    fields: dict[str, Any] = {
        name: (str if parameter.annotation is Any else parameter.annotation, parameter.default)
        for base in cell.__mro__
        if issubclass(base, Cell)
        for name, parameter in inspect.signature(base.__init__).parameters.items()
        if name not in _SET_ELSEWHERE
    }
    schema = create_model("CellOptions", __base__=Options, **fields)
    return parse_options(schema, given, "model.cell_options").model_dump(exclude_unset=True)
