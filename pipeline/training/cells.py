"""From a job's `model` section to a cell."""

from typing import Any, Literal

from pydantic import create_model

from recurra.errors import InputError
from recurra.limits import MAX_STATE_SIZE
from recurra.models import CELLS, Cell
from recurra.options import Options
from recurra.pipeline.job import CELL_OPTIONS_WITH_KEYS, Job, ModelOptions
from recurra.pipeline.parsing import parse_options

# The NTM paper's bound, for a loss of one row's size. A layer cannot know its loss, and so only
# guards against overflow.
_CLIP_ERRORS = 10.0
_Initializer = Literal[
    "glorot_uniform", "glorot_normal", "he_uniform", "he_normal", "orthogonal", "identity", "zeros"
]


def make_cell(options: ModelOptions) -> Cell:
    variant = CELLS[options.cell]
    cell_class: Any = variant.func
    given = _checked(cell_class, options.cell_options)
    for name, value in variant.keywords.items():
        # "half" leaves a size open, and any other will do. The rest is what the name stands for.
        is_a_size = value == "half" and given.get(name) is not None
        if given.get(name, value) != value and not is_a_size:
            raise InputError(
                f"model.cell: {options.cell} means {name}: {value}, which model.cell_options "
                "contradicts. Drop that option, or start from the plain cell."
            )
    dropouts = {"dropout": options.input_dropout, "recurrent_dropout": options.recurrent_dropout}
    if "clip_errors" in cell_class.options():
        given.setdefault("clip_errors", _CLIP_ERRORS)
    try:
        cell = variant(options.units, **dropouts, **given)
    except ValueError as error:
        raise InputError(f"model.cell {options.cell}: {error}") from None
    if options.weight_dropout and not cell.recurrent_matrices:
        raise InputError(f"model.cell {options.cell} has no matrix for model.weight_dropout.")
    if (size := sum(cell.state_size)) > MAX_STATE_SIZE:
        raise InputError(
            f"model.cell {options.cell}: its state has {size:,} numbers, over the limit of "
            f"{MAX_STATE_SIZE:,}. Choose smaller model.cell_options."
        )
    return cell


def check_cell(job: Job) -> None:
    cell, training = make_cell(job.model), job.training
    if training.precision == "mixed_float16" and (cell.clip_errors or training.pascanu_penalty):
        raise InputError(
            "training.precision: mixed_float16 scales the loss, which would change what "
            f"{'clip_errors' if cell.clip_errors else 'training.pascanu_penalty'} does in "
            f"model.cell {job.model.cell}. Use mixed_bfloat16."
        )


def _checked(cell: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Against the constructor's annotations, with the messages of any other key of a job."""
    fields: dict[str, Any] = {
        name: (_Initializer if option.annotation is Any else option.annotation, option.default)
        for name, option in cell.options().items()
        if name not in CELL_OPTIONS_WITH_KEYS
    }
    schema = create_model("CellOptions", __base__=Options, **fields)
    return parse_options(schema, given, "model.cell_options").model_dump(exclude_unset=True)
