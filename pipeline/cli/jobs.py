"""The commands that talk to the job API."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from recurra.errors import error_with_status
from recurra.pipeline import terminal
from recurra.pipeline.cli.options import JobFile, Json, Overrides
from recurra.pipeline.progress_display import showing_progress

if TYPE_CHECKING:
    from recurra.pipeline.client import Client

commands = typer.Typer()

JobId = Annotated[str, typer.Argument(metavar="ID", help="As `recurra jobs` lists it.")]
Url = Annotated[str | None, typer.Option(help="The job API; else RECURRA_URL, or this machine.")]
Wait = Annotated[bool, typer.Option("--wait", help="Follow the job to its end.")]

_JOBS_IN_A_TABLE = 50


@commands.command()
def submit(
    job: JobFile,
    wait: Wait = False,
    overrides: Overrides = None,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Sent again, it makes no second job.")
    ] = None,
    upload: Annotated[
        bool, typer.Option(help="Or else the data is in one of the service's data folders.")
    ] = True,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Upload a job's data and queue it."""
    from recurra.pipeline.job_file import read_job

    read_job(job, overrides or [])  # So that a mistake does not wait for the client to load.
    client = _client(url)
    _report(client, client.submit(job, overrides or [], idempotency_key, upload), wait, as_json)


@commands.command()
def jobs(
    job_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only this job.")] = None,
    state: Annotated[list[str] | None, typer.Option(help="Only jobs in this state.")] = None,
    name: Annotated[str | None, typer.Option(help="Only jobs for this model.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"{_JOBS_IN_A_TABLE} in a table, and all in JSON.")
    ] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List the submitted jobs, newest first."""
    client = _client(url)
    if job_id:
        (terminal.print_json if as_json else terminal.print_job)(client.job(job_id))
    elif as_json:
        terminal.print_json(client.jobs(state or [], name, limit))
    else:
        listed = client.jobs(state or [], name, limit or _JOBS_IN_A_TABLE + 1)
        terminal.print_jobs(listed[: limit or _JOBS_IN_A_TABLE])
        if not limit and len(listed) > _JOBS_IN_A_TABLE:
            terminal.note("There are older jobs too. Use --limit, --state or --name.")


@commands.command()
def logs(
    job_id: JobId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the job ends.")] = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Print a job's log."""
    lines = _client(url).logs(job_id, follow)
    if as_json:
        terminal.print_json({"id": job_id, "lines": list(lines)})
        return
    for line in lines:
        print(terminal.printable(line), flush=True)


@commands.command()
def cancel(job_id: JobId, url: Url = None, as_json: Json = False) -> None:
    """Stop a queued or running job."""
    job = _client(url).cancel(job_id)
    if as_json:
        terminal.print_json(job)
    else:
        print(f"Job {job_id} is cancelled. `recurra resume {job_id}` goes on with it.")


@commands.command()
def resume(
    job_id: JobId,
    wait: Wait = False,
    overrides: Overrides = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Go on with a failed or cancelled job, from its last checkpoint."""
    client = _client(url)
    _report(client, client.resume(job_id, overrides or []), wait, as_json)


def _client(url: str | None) -> "Client":
    from recurra.pipeline.client import Client

    return Client(url)


def _report(client: "Client", job: dict[str, Any], wait: bool, as_json: bool) -> None:
    if wait and not job["ended"]:
        terminal.note(f"Job {job['id']} is {job['state']}. It goes on if you press Ctrl-C.")
        with showing_progress() as on_progress:
            job = client.wait(job["id"], on_progress)
    if as_json:
        terminal.print_json(job)
    elif job["result"]:
        terminal.print_result(job["result"], job["mlflow_url"])
    elif not wait:
        print(f"Job {job['id']}: {job['state']}. Follow it with `recurra logs -f {job['id']}`.")
    if wait and job["state"] != "succeeded":
        raise error_with_status(job["error"] or "The job was cancelled.", job["exit_status"])
