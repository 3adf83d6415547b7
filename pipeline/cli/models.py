"""The commands that use and manage the models in RECURRA_HOME."""

import sys
from typing import Annotated, Any

import typer

from recurra.errors import InputError
from recurra.pipeline import terminal
from recurra.pipeline.cli.options import Json, Overrides
from recurra.pipeline.processes import Child
from recurra.pipeline.tasks import task_module

commands = typer.Typer()

Name = Annotated[str, typer.Argument(help="The model.")]


@commands.command()
def predict(
    name: Name,
    file: Annotated[str, typer.Argument(help="A file, folder or glob with the model's inputs.")],
    version: Annotated[
        str | None, typer.Option(help="A number or label; else the live one.")
    ] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Use a trained model on a file."""
    arguments = {"name": name, "version": version, "path": file, "overrides": overrides or []}
    answer = _call("trained_model:predict_for_command", **arguments)
    if as_json:
        terminal.print_json(answer)
        return
    summarise = task_module(answer["task"], "display").summarise
    terminal.print_records(
        [
            {key: row[key] for key in ("file", "line", "series") if key in row} | summarise(row)
            for row in answer["predictions"]
        ]
    )


@commands.command()
def models(
    name: Annotated[str | None, typer.Argument(help="Only this model.")] = None,
    as_json: Json = False,
) -> None:
    """List the models' versions."""
    from recurra.pipeline.catalogue import list_versions

    (terminal.print_json if as_json else terminal.print_versions)(list_versions(name))


@commands.command()
def promote(
    name: Name,
    version: Annotated[str, typer.Argument(help="A number or label.")],
    label: Annotated[str, typer.Option(help="Point this label at it instead.")] = "live",
    as_json: Json = False,
) -> None:
    """Make a version the live one, or point a label at it."""
    done = _call("curation:promote", name=name, version=version, label=label)
    for warning in done["warnings"]:
        terminal.note(f"Warning: {warning}")
    state = "live" if label == "live" else f"labelled {label}"
    before = done["previous_version"]
    change = "" if before in (None, done["version"]) else f", in place of version {before}"
    _print(done, f"Version {done['version']} of {name} is {state}{change}.", as_json)


@commands.command()
def delete(
    name: Name,
    version: Annotated[str | None, typer.Argument(help="Else the whole model.")] = None,
    label: Annotated[str | None, typer.Option(help="Remove only this label.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if it is live or labelled, and without asking.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Remove a model, one of its versions, or a label. MLflow keeps the runs."""
    if label is not None:
        if version is not None:
            raise InputError("Give a version or --label, not both.")
        done = _call("curation:delete_label", name=name, label=label)
        _print(done, f"{name} no longer has the label {label}.", as_json)
        return
    if version is None and not force and sys.stdin.isatty():
        typer.confirm(f"Delete every version of {name}, the live one too?", abort=True, err=True)
    done = _call("curation:delete", name=name, version=version, force=force)
    live = f"Version {done['live_version']} is live." if done["live_version"] else "None is live."
    versions = f"version{'s' * (len(done['deleted']) > 1)} {', '.join(map(str, done['deleted']))}"
    _print(done, f"Deleted {versions} of {name}. {live}", as_json)


@commands.command()
def prune(
    days: Annotated[float, typer.Option(min=0, help="Keep what is younger than this.")] = 7,
    keep: Annotated[
        int | None,
        typer.Option(min=0, help="Also delete versions but the N highest, live and labelled."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Clear old checkpoints, logs and uploads."""
    done = _call("pruning:prune", days=days, keep=keep, dry_run=dry_run)
    (terminal.print_json if as_json else terminal.print_pruned)(done)


def _call(function: str, **arguments: Any) -> Any:
    """In a child, which keeps the output of TensorFlow and MLflow from the user."""
    with Child(f"recurra.pipeline.{function}", arguments) as child:
        return child.result()


def _print(document: Any, sentence: str, as_json: bool) -> None:
    if as_json:
        terminal.print_json(document)
    else:
        print(sentence)
