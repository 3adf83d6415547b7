"""From a checked export to a registered version, which goes live unless it is clearly worse."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Release:
    job: Job
    splits: Splits
    tracker: Tracker
    run: Run
    workspace: Workspace
    progress: Progress

    def publish(self, export: Path, new: Contender, outcome: dict[str, Any]) -> dict[str, Any]:
        """Returns the job's result: `outcome`, with what became of the model."""
        self.progress.begin("Registering the model")
        run_id = self.tracker.patiently(lambda: self.run.info.run_id)
        write_manifest(export, new.manifest | {"run_id": run_id})
        self.run.upload(export, MODEL_ARTIFACT)
        with self.run.artifacts(MODEL_ARTIFACT) as folder:
            write_model_file(folder)
        return self.tracker.patiently(lambda: self._register(export, new, outcome))

    def _register(self, export: Path, new: Contender, outcome: dict[str, Any]) -> dict[str, Any]:
        name, home, store = self.job.name, self.workspace.home, self.tracker.store
        repository = Repository(home.models)
        store.client.get_run(self.run.info.run_id)  # In an outage, do not keep taking the lock.
        # One lock throughout, so that the version compared with is the one that is replaced.
        with repository.lock(name):
            comparison = None
            if repository.live(name) is not None:
                comparison = compare(self.job, self.splits, new, *repository.find(name), home)
            if comparison:
                self.run.log_comparison_now(comparison, as_markdown(comparison))
            version = Registry(store, name).add(self.run.info)
            if objection := comparison and comparison["objection"]:
                self.progress.warn(
                    f"Version {version} does not go live, because {objection}. To serve it all "
                    f"the same, run `recurra promote {name} {version}`."
                )
            result = {
                "run_id": self.run.info.run_id,
                "experiment_id": self.run.info.experiment_id,
                "model": name,
                "version": version,
                "export_path": str(repository.place_of(name, version, bool(objection))),
                "live": not objection,
                "comparison": comparison,
                **outcome,
                "warnings": self.progress.warnings,
            }
            self.workspace.write("result", result)
            repository.publish(export, name, version, bool(objection))
        return result
