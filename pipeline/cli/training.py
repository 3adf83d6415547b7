"""The commands that train in the foreground."""

from typing import TYPE_CHECKING, Annotated

import typer

from recurra.pipeline import terminal
from recurra.pipeline.cli.options import JobFile, Json, Overrides
from recurra.pipeline.progress_display import showing_progress

if TYPE_CHECKING:
    from recurra.pipeline.job import Job

commands = typer.Typer()


@commands.command()
def train(job: JobFile, overrides: Overrides = None, as_json: Json = False) -> None:
    """Train, evaluate, export and register a model, in the foreground."""
    from recurra.pipeline.launch import for_training

    _run(for_training(job, overrides or []), as_json)


@commands.command()
def tune(
    job: JobFile,
    trials: Annotated[int | None, typer.Option(help="In place of search.trials.")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Search the job's `search` space, and register the best trial's model."""
    from recurra.pipeline.launch import for_tuning

    count = [] if trials is None else [f"search.trials={trials}"]
    _run(for_tuning(job, [*(overrides or []), *count]), as_json)


def _run(job: "Job", as_json: bool) -> None:
    from recurra.pipeline.launch import run_in_foreground

    with showing_progress() as on_progress:
        result = run_in_foreground(job, on_progress)
    if result:  # In a cluster, only the chief has one.
        (terminal.print_json if as_json else terminal.print_result)(result)
