"""Data for a published model: read as its training data was, and checked against its schema."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recurra.data.cache import Scratch
from recurra.data.cells import is_blank
from recurra.data.columns import Columns
from recurra.data.media_kinds import check_folder_labels
from recurra.data.reading import read_examples
from recurra.data.sources import first_table, has_column, is_prose
from recurra.data.store import Examples
from recurra.data.table import suffix_of
from recurra.data.urls import is_url
from recurra.errors import InputError
from recurra.pipeline.frames import is_in_memory, save_frame
from recurra.pipeline.job_file import parse_columns
from recurra.pipeline.s3.mirror import Mirror
from recurra.pipeline.s3.snapshots import urls_in_errors
from recurra.pipeline.tasks import task_module
from recurra.serving.names import DEFAULT_SIGNATURE, EXTRAS, STAGE_SIGNATURES

if TYPE_CHECKING:
    from recurra.data.validation import Validation
    from recurra.serving.servable import Servable

_OF_THE_FILE_TYPE = ("format", "header", "sheet")
_ROWS_LOOKED_AT = 1000


def trained_columns(manifest: dict[str, Any]) -> Columns:
    return task_module(manifest["task"], "options").DataOptions.COLUMNS(**manifest["columns"])


def read_new_data(
    data: Any, manifest: dict[str, Any], overrides: Sequence[str], with_target: bool | None
) -> Examples:
    """`data` is a path, paths or a frame. `with_target=None` reads the target if it is there."""
    trained, mirror = trained_columns(manifest), Mirror()
    with tempfile.TemporaryDirectory() as scratch, urls_in_errors():
        if is_in_memory(data):
            names = (*(trained.input or []), *trained.target_names())
            data = save_frame(data, Path(scratch, "frame.parquet"), names)
        paths = list(map(Path, data if isinstance(data, list) else [data]))
        for path in filter(is_url, paths):
            mirror.add(path, parse_columns(type(trained), trained.model_dump(), overrides).names())
        files = [file for path in paths for file in mirror.find_files(path)]
        if hasattr(task := task_module(manifest["task"], "examples"), "read_new"):
            examples = task.read_new(files, _as_trained(files, manifest, overrides))
            return (
                task.to_predict(examples, manifest["legend"]) if with_target is False else examples
            )
        columns = _columns_for(files, manifest, overrides, with_target)
        while mirror.add_listed(files, columns):
            files = [file for path in paths for file in mirror.find_files(path)]
        interface = manifest["interface"]
        widths = {"input": interface["channels"], "target": interface["target_channels"]}
        check_folder_labels(files, columns)
        return read_examples(files, columns, widths, Scratch())[0]


def check_new_data(
    examples: Examples, export: Path, manifest: dict[str, Any], servable: "Servable", drift: bool
) -> tuple["Validation", list[str]]:
    """TFDV's results under the name `new`, and the findings of our own checks."""
    from recurra.data.checks import check_examples, needs_known_tokens, unknown_tokens
    from recurra.data.validation import Validation
    from recurra.pipeline.training.encoding import encode_with

    validation = Validation.load(export / EXTRAS, trained_columns(manifest))
    validation.add("new", examples, "drift" if drift else None)
    findings = check_examples(examples, "records")
    if needs_known_tokens(validation.columns):
        encoder = servable.signature(STAGE_SIGNATURES[0].format(DEFAULT_SIGNATURE))
        specs = {name: encoder.inputs[name] for name in manifest["inputs"]}
        findings += unknown_tokens(examples, partial(encode_with, specs, encoder.run))
    return validation, findings


def _as_trained(files: list[Path], manifest: dict[str, Any], overrides: Sequence[str]) -> Columns:
    """Those of training, unless `overrides` such as `data.input=body` differ."""
    trained = trained_columns(manifest).outside_training()
    is_same_type = suffix_of(files[0]) == manifest["suffix"]
    is_same_type |= trained.format == "passages" and is_prose(files[0])
    dropped = {"encoding", "decimal", *(() if is_same_type else _OF_THE_FILE_TYPE)}
    columns = parse_columns(type(trained), trained.model_dump(exclude=dropped), overrides)
    for key in ("input", "known", "static"):
        given, expected = getattr(columns, key, None) or [], getattr(trained, key, None) or []
        if len(given) != len(expected) and (key == "static" or columns.kind != "numbers"):
            raise InputError(f"The model reads {len(expected)} such columns. Check data.{key}.")
    return columns


def _columns_for(
    files: list[Path], manifest: dict[str, Any], overrides: Sequence[str], with_target: bool | None
) -> Columns:
    trained, columns = trained_columns(manifest), _as_trained(files, manifest, overrides)
    without_target = columns.model_copy(update={"target": None, "mask": None})
    if with_target is None:
        with_target = all(_is_filled(files[0], n, without_target) for n in columns.target_names())
    columns = columns if with_target else without_target
    if columns.format == "passages" and not with_target:  # Prompts come one to a line.
        columns = columns.model_copy(update={"format": "text"})
    # Only a padded file has a length, whatever the training files had.
    is_trained_length = columns.length and columns.length == trained.length
    if is_trained_length and not any(has_column(f, str(columns.length), columns) for f in files):
        columns = columns.model_copy(update={"length": None})
    return columns


def _is_filled(file: Path, column: str, columns: Columns) -> bool:
    if not has_column(file, column, columns):
        return False
    with_it = columns.model_copy(update={"static": [*(columns.static or []), column]})
    return not all(map(is_blank, first_table(file, with_it, _ROWS_LOOKED_AT).cells[column]))
