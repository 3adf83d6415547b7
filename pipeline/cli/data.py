"""The commands that look at data before any training."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recurra.errors import InputError
from recurra.pipeline import terminal
from recurra.pipeline.cli.options import Json, Overrides
from recurra.pipeline.processes import Child
from recurra.pipeline.progress_display import showing_progress

DRIFTED = 3

commands = typer.Typer()


@commands.command()
def init(
    data: Annotated[
        Path, typer.Argument(help="The training file or the splits' folder, or its URL.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Else NAME.yaml, in this folder.")
    ] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Look at data, and write a commented job file for it."""
    arguments = {"data": str(data), "output": output and str(output), "overrides": overrides or []}
    with Child("recurra.pipeline.starter:start_job", arguments) as child:
        done = child.result()
    if as_json:
        terminal.print_json(done)
        return
    print(Path(done["path"]).read_text(encoding="utf-8"))
    missing = ", ".join(done["to_fill_in"])
    advice = f"Fill in {missing}, and then run" if missing else "Run"
    terminal.note(f"Wrote {done['path']}. {advice} it with `recurra train`.")


@commands.command()
def validate(
    source: Annotated[
        Path, typer.Argument(metavar="JOB", help="A job file, or with --against also a data file.")
    ],
    against: Annotated[
        str | None,
        typer.Option(metavar="NAME[/VERSION]", help=f"Exit with {DRIFTED} on drift from its data."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="For the report.")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Check a job and its data, or new data against a model's, and write the data report."""
    from recurra.pipeline.launch import for_training

    arguments: dict[str, Any] = {"output": output and str(output)}
    if against is None:
        function = "validate_job"
        arguments["keys"] = for_training(source, overrides or []).given_keys()
    else:
        function = "validate_against"
        arguments |= {"model": against, "paths": [str(source)], "overrides": overrides or []}
        if _is_a_job(source):
            data = for_training(source, overrides or []).data
            keys = data.columns().outside_training().model_dump(exclude_defaults=True)
            arguments |= {"paths": list(map(str, data.train)), "overrides": [], "job_keys": keys}
    child = Child(f"recurra.pipeline.inspection:{function}", arguments)
    with showing_progress() as on_progress, child:
        done = child.result(on_progress)
    (terminal.print_json if as_json else terminal.print_validation)(done)
    if done.get("has_drifted"):
        raise typer.Exit(DRIFTED)


def _is_a_job(path: Path) -> bool:
    from recurra.pipeline.job_file import read_job

    if path.suffix.lower() != ".json":
        return path.suffix.lower() in (".yaml", ".yml")
    try:
        return bool(read_job(path))
    except InputError:
        return False
