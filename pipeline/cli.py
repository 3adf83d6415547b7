"""The `recurra` command. Each subcommand imports what it needs, so that mistakes are told fast."""

import io
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from recurra.errors import RecurraError, error_with_status
from recurra.pipeline import terminal
from recurra.pipeline.processes import Child, describe_os_error
from recurra.pipeline.tasks import task_module

app = typer.Typer(
    help="Turns sequence data into a tracked, served recurrent model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="A job file, in YAML or JSON.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a job key.")
]
Url = Annotated[str | None, typer.Option(help="The job API; else RECURRA_URL, or this machine.")]
Host = Annotated[str, typer.Option(help="Any address but loopback needs RECURRA_TOKEN.")]
JobsPort = Annotated[int, typer.Option(min=0, max=65535, help="Of the job API. 0 is any free one.")]
MlflowPort = Annotated[int, typer.Option(min=0, max=65535, help="Of the MLflow UI.")]
RestPort = Annotated[int, typer.Option(min=0, max=65535, help="Of the model server.")]

_LOOPBACK = "127.0.0.1"
_PORTS = {"jobs": 8000, "mlflow": 5000, "models": 8501}


@app.command()
def train(job: JobFile, overrides: Overrides = None, as_json: Json = False) -> None:
    """Train, evaluate, export and register a model, in the foreground."""
    from recurra.pipeline.job_file import load_job
    from recurra.pipeline.launch import run_in_process

    checked = load_job(job, overrides or [])
    with terminal.showing_progress() as on_progress:
        result = run_in_process(checked, on_progress)
    (terminal.print_json if as_json else terminal.print_result)(result)


@app.command()
def predict(
    name: Annotated[str, typer.Argument(help="The model.")],
    file: Annotated[str, typer.Argument(help="A file, folder or glob with the model's inputs.")],
    version: Annotated[int | None, typer.Option(help="The latest, unless given.")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Use a trained model on a file."""
    arguments = {"name": name, "version": version, "path": file, "overrides": overrides or []}
    with Child("recurra.pipeline.trained_model:predict_for_command", arguments) as child:
        answer = child.result()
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


@app.command()
def up(
    host: Host = _LOOPBACK,
    port: JobsPort = _PORTS["jobs"],
    mlflow_port: MlflowPort = _PORTS["mlflow"],
    rest_port: RestPort = _PORTS["models"],
    data_dir: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="A folder that jobs may read."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Start the job API, a worker, the MLflow UI and the model server."""
    ports = {"jobs": port, "mlflow": mlflow_port, "models": rest_port}
    _run_servers(host, ports, data_dir or [], as_json)


@app.command()
def serve(
    host: Host = _LOOPBACK, rest_port: RestPort = _PORTS["models"], as_json: Json = False
) -> None:
    """Start the model server alone."""
    _run_servers(host, {"models": rest_port}, [], as_json)


@app.command()
def submit(
    job: JobFile,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the job to its end.")] = False,
    overrides: Overrides = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Upload a job's data and queue it."""
    from recurra.pipeline.job_file import load_job

    keys = load_job(job, overrides or []).model_dump()
    from recurra.pipeline.client import Client

    client = Client(url)
    submitted = client.submit(keys)
    if wait:
        terminal.note(f"Job {submitted['id']} is submitted. It goes on if you press Ctrl-C.")
        with terminal.showing_progress() as on_progress:
            submitted = client.wait(submitted["id"], on_progress)
    if as_json:
        terminal.print_json(submitted)
    elif submitted["result"]:
        terminal.print_result(submitted["result"], submitted["mlflow_url"])
    elif not wait:
        print(f"Job {submitted['id']} is {submitted['state']}. Follow it with `recurra jobs`.")
    if wait and submitted["state"] != "succeeded":
        raise error_with_status(
            submitted["error"] or "The job was cancelled.", submitted["exit_status"]
        )


@app.command()
def jobs(url: Url = None, as_json: Json = False) -> None:
    """List the submitted jobs, newest first."""
    from recurra.pipeline.client import Client

    (terminal.print_json if as_json else terminal.print_jobs)(Client(url).jobs())


@app.command()
def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="Stop after the answer.")] = False,
    port: JobsPort = _PORTS["jobs"],
    mlflow_port: MlflowPort = _PORTS["mlflow"],
    rest_port: RestPort = _PORTS["models"],
) -> None:
    """Start the service, train on handwritten digits and query the model."""
    from recurra.pipeline.demo import run_demo
    from recurra.pipeline.service.supervisor import is_free, start

    asked = {"jobs": port, "mlflow": mlflow_port, "models": rest_port}
    # A first try should not fail because some other program has a default port.
    ports = {
        name: 0 if number == _PORTS[name] and not is_free(_LOOPBACK, number) else number
        for name, number in asked.items()
    }
    with suppress(KeyboardInterrupt), start(_LOOPBACK, ports) as service:
        run_demo(service)
        if not then_exit:
            terminal.note("\nThe service is up. Press Ctrl-C to stop it.")
            service.watch()


def _run_servers(host: str, ports: dict[str, int], folders: list[Path], as_json: bool) -> None:
    from recurra.pipeline.service.supervisor import start

    with suppress(KeyboardInterrupt), start(host, ports, folders) as service:
        terminal.note("Starting")
        service.wait_until_ready(*ports)
        (terminal.print_json if as_json else terminal.print_addresses)(service.urls)
        terminal.note("Press Ctrl-C to stop.")
        service.watch()


def main() -> None:
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(errors="backslashreplace")  # A label may not fit the locale.
    # SIGINT too, because a shell has its background jobs ignore it.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    try:
        app()
    except RecurraError as error:
        terminal.note(f"Error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        terminal.note(f"Error: {describe_os_error(error)}")
        sys.exit(1)
