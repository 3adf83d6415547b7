"""The `recurra` command. Each subcommand imports what it needs, so that mistakes are told fast."""

import io
import signal
import sys

import typer

from recurra.errors import RecurraError
from recurra.pipeline import terminal
from recurra.pipeline.cli import data, jobs, models, servers, training
from recurra.pipeline.processes import describe_failure

app = typer.Typer(
    help="Turns sequence data into a tracked, served recurrent model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _part in (data, training, servers, jobs, models):
    app.add_typer(_part.commands)


def main() -> None:
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(errors="backslashreplace")  # A label may not fit the locale.
    # SIGINT too, because a shell has its background jobs ignore it.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    try:
        app()
    except (RecurraError, OSError) as error:
        terminal.note(f"Error: {describe_failure(error)}")
        sys.exit(getattr(error, "exit_status", 1))
