"""A whole job, in this process. It goes on from whatever an earlier try has left."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recurra.cores import usable_cores
from recurra.data.cache import Cache
from recurra.data.digest import digest_files
from recurra.data.splits import Splits
from recurra.errors import InputError, RecurraError
from recurra.pipeline.access import check_access
from recurra.pipeline.cluster import Cluster
from recurra.pipeline.home import Home
from recurra.pipeline.job import Job
from recurra.pipeline.job_file import files_read, parse_job
from recurra.pipeline.logs import log_this_process_to
from recurra.pipeline.processes import Child, Report
from recurra.pipeline.progress import Progress
from recurra.pipeline.s3.snapshots import urls_in_errors
from recurra.pipeline.tasks import task_module
from recurra.pipeline.workspace import Workspace
from recurra.serving.repository import Repository, read_manifest

if TYPE_CHECKING:
    from recurra.pipeline.training.devices import Devices

# Python's 700 spends seconds on walking the objects of TensorFlow's imports and graphs.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def run(
    report: Report,
    keys: dict[str, Any],
    job_id: str | None = None,
    data_folders: list[str] | None = None,
) -> dict[str, Any] | None:
    """The job's result, or None if it asks to go on in a new process. It is empty in a worker of a
    cluster other than the chief.

    `keys` are those of a job that `load_job` has returned. The rest is for a submitted job.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    job, progress, home = parse_job(keys), Progress(report), Home.current()
    if job_id:
        log_this_process_to(Workspace(home, job_id))
        # Again, as a link may have been changed while the job was queued.
        check_access(job, [home.uploads, *map(Path, data_folders or [])])
    if job.search and not find_spec("optuna"):
        raise RecurraError("Tuning needs Optuna. Install it with `pip install optuna`.")
    progress.begin("Reading the data")
    earlier = Workspace(home, job_id).read("sources") if job_id else {}
    # The same version at each try, even if another has gone live since.
    warm_start = earlier.get("warm_start") or warm_start_of(job, home)
    splits, digest = read_data(job, home)
    sources: dict[str, Any] = {"digest": digest, "warm_start": warm_start}

    cluster = None if job_id else Cluster.current()
    if cluster and not cluster.is_chief:
        with _devices(job, sources, cluster, progress) as devices:
            from recurra.pipeline.following import follow

            if not devices.team.from_chief([False])[0]:
                follow(job, splits, sources, devices, progress)
        return {}

    home.create()
    with _workspace(home, job_id, [keys, sources]) as workspace, _making_a_store(home):
        if not (result := workspace.published_result()) or cluster:
            if earlier and earlier["digest"]["sha256"] != sources["digest"]["sha256"]:
                progress.warn("The data has changed since the job stopped, so it starts afresh.")
                workspace.clear_scratch()
            workspace.write("sources", sources)
            if workspace.has_checkpoints:
                progress.begin("Going on from the last checkpoint")
            with _devices(job, sources, cluster, progress) as devices:
                from recurra.pipeline.stages import run_stages

                # The others wait for a chief that has published, too.
                if not devices.team.from_chief([bool(result)])[0]:
                    result = run_stages(job, splits, sources, devices, workspace, progress)
        if result:
            workspace.clear_scratch()
    return result


def _making_a_store(home: Home) -> AbstractContextManager[object]:
    """It takes seconds, which TensorFlow needs to load anyway."""
    if home.needs_a_store and len(usable_cores()) > 1:
        return Child("recurra.pipeline.tracking.store:create_store", {})
    return nullcontext()


@contextmanager
def _devices(
    job: Job, sources: dict[str, Any], cluster: Cluster | None, progress: Progress
) -> Iterator["Devices"]:
    # Only now, so that bad data is reported without a wait for TensorFlow to load.
    progress.begin("Loading TensorFlow")
    from recurra.pipeline.training.devices import choose_devices, use_training_threads

    use_training_threads()
    if cluster:
        progress.begin(f"Waiting for all {len(cluster.addresses)} workers")
    devices = choose_devices(job.training.device, cluster)
    with devices.team.explaining_faults():
        devices.team.agree(
            devices=[devices.kind, devices.strategy.num_replicas_in_sync],
            data=sources["digest"]["sha256"],
            warm_start=sources["warm_start"],
        )
        yield devices
        devices.team.part()


@contextmanager
def _workspace(home: Home, job_id: str | None, identity: Any) -> Iterator[Workspace]:
    if job_id is None:
        with Workspace.in_foreground(home, identity) as workspace:
            yield workspace
    else:
        workspace = Workspace(home, job_id)
        with workspace.lock:  # The process of an earlier try may still be ending.
            yield workspace


@urls_in_errors()
def read_data(job: Job, home: Home) -> tuple[Splits, dict[str, Any]]:
    """The splits, and the digest of their files."""
    digest = digest_files(files_read(job))
    cache = Cache(home.cache, digest["files"])
    return task_module(job.task, "examples").read(job, cache), digest


def warm_start_of(job: Job, home: Home) -> dict[str, str] | None:
    if not job.training.warm_start:
        return None
    name, _, wanted = job.training.warm_start.partition("/")
    try:
        version, path = Repository(home.models).find(name, wanted or None)
    except InputError as error:
        raise InputError(f"training.warm_start: {error}") from None
    return {"version": f"{name}/{version}", "job_id": read_manifest(path)["job_id"]}
