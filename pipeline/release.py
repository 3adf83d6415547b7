"""From a checked export to a registered version, which goes live unless it is clearly worse."""

from pathlib import Path
from typing import Any

from recurra.data.splits import Splits
from recurra.pipeline.comparison import Contender, as_markdown, compare
from recurra.pipeline.job import Job
from recurra.pipeline.progress import Progress
from recurra.pipeline.tracking.pyfunc import write_model_file
from recurra.pipeline.tracking.registry import MODEL_ARTIFACT, Registry
from recurra.pipeline.tracking.run import Run
from recurra.pipeline.tracking.tracker import Tracker
from recurra.pipeline.workspace import Workspace
from recurra.serving.repository import Repository, write_manifest


def release(
    job: Job,
    splits: Splits,
    export: Path,
    new: Contender,
    outcome: dict[str, Any],
    tracker: Tracker,
    run: Run,
    workspace: Workspace,
    progress: Progress,
) -> dict[str, Any]:
    """Returns the job's result: `outcome`, with what became of the model."""
    repository = Repository(workspace.home.models)
    run_id, experiment_id = tracker.patiently(lambda: (run.info.run_id, run.info.experiment_id))
    write_manifest(export, new.manifest | {"run_id": run_id})
    run.upload(export, MODEL_ARTIFACT)
    with run.artifacts(MODEL_ARTIFACT) as folder:
        write_model_file(folder)

    def register() -> dict[str, Any]:
        # One lock throughout, so that the version compared with is the one that is replaced.
        with repository.lock(job.name):
            comparison = None
            if repository.live(job.name) is not None:
                comparison = compare(job, splits, new, *repository.find(job.name), workspace.home)
            version = Registry(tracker.store, job.name).add(run.info)
            objection = comparison and comparison["objection"]
            if comparison:
                run.log_comparison_now(comparison, as_markdown(comparison))
            if objection:
                progress.warn(
                    f"Version {version} does not go live, because {objection}. To serve it all "
                    f"the same, run `recurra promote {job.name} {version}`."
                )
            result = {
                "run_id": run_id,
                "experiment_id": experiment_id,
                "model": job.name,
                "version": version,
                "export_path": str(repository.place_of(job.name, version, bool(objection))),
                "live": not objection,
                "comparison": comparison,
                **outcome,
                "warnings": progress.warnings,
            }
            workspace.write("result", result)
            repository.publish(export, job.name, version, bool(objection))
        return result

    return tracker.patiently(register)
