"""The commands that use and manage the models in RECURRA_HOME."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from recurra.errors import InputError
from recurra.pipeline import terminal
from recurra.pipeline.cli.options import Json, Overrides
from recurra.pipeline.processes import Child

commands = typer.Typer()

Name = Annotated[str, typer.Argument(help="The model.")]
Version = Annotated[str | None, typer.Option(help="A number or label; else the live one.")]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on any finding about the data.")]


@commands.command()
def predict(
    name: Name,
    file: Annotated[str, typer.Argument(help="A file, folder, glob or s3:// URL with inputs.")],
    version: Version = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the answers to this CSV file.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(help="Write each text, sound or tune to this new folder.")
    ] = None,
    strict: Strict = False,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Use a trained model on a file."""
    if output and output.resolve() == Path(file).resolve():
        raise InputError("--output is the input file. Choose another.")
    if folder and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"--folder: {folder} is not an empty folder. Choose another.")
    printed = "json" if as_json else None if output or folder else "table"
    request = {"name": name, "version": version, "path": file, "overrides": overrides or []}
    # Through a spool, so that a failure leaves neither half an answer nor half a file.
    with tempfile.TemporaryDirectory() as spool:
        forms = list(filter(None, [printed, output and "csv"]))
        places = {"spool": spool, "forms": forms, "folder": folder and str(folder)}
        count = _call("predicting:write_answers", strict=strict, **request, **places)
        if output:
            with Path(spool, "csv").open("rb") as source, output.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        if printed:
            with Path(spool, printed).open(encoding="utf-8") as text:
                shutil.copyfileobj(text, sys.stdout)
        else:
            print(f"Wrote {count:,} answers to {output or folder}.")


@commands.command()
def evaluate(
    name: Name,
    file: Annotated[str, typer.Argument(help="As for predict, with the targets too.")],
    version: Version = None,
    strict: Strict = False,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Score a trained model on a file."""
    request = {"name": name, "version": version, "path": file, "overrides": overrides or []}
    done = _call("trained_model:evaluate_for_command", strict=strict, **request)
    if as_json:
        terminal.print_json(done)
    else:
        facts = [
            ("Model", f"{name}, version {done['version']}"),
            ("Records", f"{done['records']:,}"),
        ]
        terminal.print_table([*facts, *terminal.metric_rows(done["metrics"])])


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
    _warn(done)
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
    """Clear old checkpoints, logs, uploads and caches."""
    done = _call("pruning:prune", days=days, keep=keep, dry_run=dry_run)
    (terminal.print_json if as_json else terminal.print_pruned)(done)


def _call(function: str, **arguments: Any) -> Any:
    """In a child, which keeps the output of TensorFlow and MLflow from the user."""
    with Child(f"recurra.pipeline.{function}", arguments) as child:
        return child.result(_warn)


def _warn(progress: dict[str, Any]) -> None:
    for warning in progress["warnings"]:
        terminal.note(f"Warning: {warning}")


def _print(document: Any, sentence: str, as_json: bool) -> None:
    if as_json:
        terminal.print_json(document)
    else:
        print(sentence)
