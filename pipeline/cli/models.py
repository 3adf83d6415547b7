"""The commands that use and manage the models in RECURRA_HOME."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from recurra.errors import InputError
from recurra.pipeline import terminal
from recurra.pipeline.cli.options import Json, Overrides
from recurra.pipeline.processes import Child
from recurra.pipeline.spreadsheet import write_csv
from recurra.pipeline.tasks import task_module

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
    done = _use("predict_file", name, file, version, strict, overrides)
    rows = done["predictions"] = done.pop("answer")
    display = task_module(done["task"], "display")
    if folder:
        _write_files(folder, rows, display, done)
    if hasattr(display, "rows"):
        rows = shown = [each for row in rows for each in display.rows(row, done)]
    else:
        places, summaries = ("file", "line", "series"), list(map(display.summarise, rows))
        pairs = list(zip(rows, summaries, strict=True))
        shown = [{k: row[k] for k in places if k in row} | summary for row, summary in pairs]
        rows = [row | summary | row for row, summary in pairs]  # The row's own columns lead.
    if output:
        write_csv(output, rows)
    if as_json:
        terminal.print_json(done)
    elif output or folder:
        print(f"Wrote {len(rows):,} answers to {output or folder}.")
    else:
        terminal.print_records(shown)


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
    done = _use("evaluate", name, file, version, strict, overrides)
    metrics = done.pop("answer")
    done |= {"records": metrics.pop("records"), "metrics": metrics}
    if as_json:
        terminal.print_json(done)
    else:
        facts = [
            ("Model", f"{name}, version {done['version']}"),
            ("Records", f"{done['records']:,}"),
        ]
        terminal.print_table([*facts, *terminal.metric_rows(metrics)])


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
    """Clear old checkpoints, logs, uploads and caches."""
    done = _call("pruning:prune", days=days, keep=keep, dry_run=dry_run)
    (terminal.print_json if as_json else terminal.print_pruned)(done)


def _write_files(
    folder: Path, predictions: list[dict[str, Any]], display: Any, legend: dict[str, Any]
) -> None:
    if not hasattr(display, "as_file"):
        raise InputError(f"--folder: the answers of {legend['task']} are no files. Use --output.")
    folder.mkdir(parents=True, exist_ok=True)
    for number, prediction in enumerate(predictions, start=1):
        suffix, content = display.as_file(prediction, legend)
        place = f"{number:0{len(str(len(predictions)))}}-{Path(prediction['file']).stem}"
        (folder / f"{place}{suffix}").write_bytes(content)


def _use(
    method: str,
    name: str,
    file: str,
    version: str | None,
    strict: bool,
    overrides: list[str] | None,
) -> dict[str, Any]:
    arguments = {"name": name, "version": version, "path": file, "overrides": overrides or []}
    done = _call("trained_model:for_command", method=method, **arguments)
    if strict and done["warnings"]:
        raise InputError("\n".join(done["warnings"]))
    for warning in done["warnings"]:
        terminal.note(f"Warning: {warning}")
    return done


def _call(function: str, **arguments: Any) -> Any:
    """In a child, which keeps the output of TensorFlow and MLflow from the user."""
    with Child(f"recurra.pipeline.{function}", arguments) as child:
        return child.result()


def _print(document: Any, sentence: str, as_json: bool) -> None:
    if as_json:
        terminal.print_json(document)
    else:
        print(sentence)
