"""The commands that start servers."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from recurra.errors import InputError
from recurra.pipeline import terminal
from recurra.pipeline.cli.options import Json
from recurra.pipeline.service.settings import Settings

commands = typer.Typer()

Host = Annotated[str, typer.Option(help="Any address but loopback needs RECURRA_TOKEN.")]
JobsPort = Annotated[int, typer.Option(min=0, max=65535, help="Of the job API. 0 is any free one.")]
MlflowPort = Annotated[int, typer.Option(min=0, max=65535, help="Of the MLflow UI.")]
RestPort = Annotated[int, typer.Option(min=0, max=65535, help="Of the model server's REST.")]
GrpcPort = Annotated[int, typer.Option(min=0, max=65535, help="Of the model server's gRPC.")]
MaxMinutes = Annotated[
    float | None, typer.Option(min=0.001, help="A job that runs for longer fails.")
]
MaxMemory = Annotated[
    float | None, typer.Option(min=0.001, metavar="GB", help="A job that takes more fails.")
]
Database = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="RECURRA_DATABASE_URL", help="PostgreSQL for the queue."),
]

_LOOPBACK = "127.0.0.1"
_PORTS = {"jobs": 8000, "mlflow": 5000, "models": 8501, "grpc": 8500}


@commands.command()
def up(
    host: Host = _LOOPBACK,
    port: JobsPort = _PORTS["jobs"],
    mlflow_port: MlflowPort = _PORTS["mlflow"],
    rest_port: RestPort = _PORTS["models"],
    grpc_port: GrpcPort = _PORTS["grpc"],
    data_dir: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="A folder that jobs may read."),
    ] = None,
    jobs: Annotated[int, typer.Option(min=0, max=256, help="How many run at once here.")] = 1,
    max_job_minutes: MaxMinutes = None,
    max_job_memory: MaxMemory = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Start the job API, a worker, the MLflow UI and the model server."""
    if database:
        os.environ["RECURRA_DATABASE_URL"] = database
    elif not jobs:
        raise InputError("--jobs 0 leaves jobs to `recurra worker`, which needs --database.")
    folders = [str(folder.resolve()) for folder in data_dir or []]
    settings = Settings(folders, jobs, max_job_minutes, max_job_memory)
    ports = {"jobs": port, "mlflow": mlflow_port, "models": rest_port, "grpc": grpc_port}
    _run(host, ports, settings, as_json)


@commands.command()
def worker(
    jobs: Annotated[int, typer.Option(min=1, max=256, help="How many run at once.")] = 1,
    max_job_minutes: MaxMinutes = None,
    max_job_memory: MaxMemory = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Run jobs of a service on another machine, whose PostgreSQL, MLflow and home it shares."""
    from recurra.pipeline.home import Home
    from recurra.pipeline.service.joining import join_service
    from recurra.pipeline.service.supervisor import start_workers

    if database:
        os.environ["RECURRA_DATABASE_URL"] = database
    with suppress(KeyboardInterrupt):
        join_service(Home.current(), terminal.note)
        with start_workers(Settings(None, jobs, max_job_minutes, max_job_memory)) as workers:
            workers.wait_until_ready(*workers.parts)
            if as_json:
                terminal.print_json({"jobs_at_once": jobs})
            terminal.note("Taking jobs. Press Ctrl-C to stop.")
            workers.watch(terminal.note)


@commands.command()
def serve(
    host: Host = _LOOPBACK,
    rest_port: RestPort = _PORTS["models"],
    grpc_port: GrpcPort = _PORTS["grpc"],
    as_json: Json = False,
) -> None:
    """Start the model server alone."""
    _run(host, {"models": rest_port, "grpc": grpc_port}, Settings(), as_json)


@commands.command()
def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="Stop after the answer.")] = False,
    port: JobsPort = _PORTS["jobs"],
    mlflow_port: MlflowPort = _PORTS["mlflow"],
    rest_port: RestPort = _PORTS["models"],
    grpc_port: GrpcPort = _PORTS["grpc"],
) -> None:
    """Start the service, train on handwritten digits and query the model."""
    from recurra.pipeline.demo import run_demo
    from recurra.pipeline.service.supervisor import is_free, start

    asked = {"jobs": port, "mlflow": mlflow_port, "models": rest_port, "grpc": grpc_port}
    # A first try should not fail because some other program has a default port.
    ports = {
        name: 0 if number == _PORTS[name] and not is_free(_LOOPBACK, number) else number
        for name, number in asked.items()
    }
    with suppress(KeyboardInterrupt), start(_LOOPBACK, ports, Settings()) as service:
        run_demo(service)
        if not then_exit:
            terminal.note("\nThe service is up. Press Ctrl-C to stop it.")
            service.watch(terminal.note)


def _run(host: str, ports: dict[str, int], settings: Settings, as_json: bool) -> None:
    from recurra.pipeline.service.supervisor import start

    with suppress(KeyboardInterrupt), start(host, ports, settings) as service:
        terminal.note("Starting")
        service.wait_until_ready(*service.parts)
        (terminal.print_json if as_json else terminal.print_addresses)(service.urls)
        terminal.note("Press Ctrl-C to stop.")
        service.watch(terminal.note)
