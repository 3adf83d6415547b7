"""From examples to a registered model: validate, train, export, check, evaluate, register."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from recurra.data.report import write_report
from recurra.data.splits import Splits
from recurra.data.store import Examples
from recurra.data.table import suffix_of
from recurra.pipeline.answers import all_scores, answers_to_score, instances_for
from recurra.pipeline.comparison import Contender
from recurra.pipeline.interface import Interface
from recurra.pipeline.job import Job
from recurra.pipeline.lineage import Lineage, Rows, evenly, fingerprints
from recurra.pipeline.progress import Progress
from recurra.pipeline.release import Release
from recurra.pipeline.tasks import task_module
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.tracking.run import Run
from recurra.pipeline.tracking.tracker import Tracker
from recurra.pipeline.training.checkpoints import Metrics, State
from recurra.pipeline.training.devices import Devices
from recurra.pipeline.training.gradient_flow import write_gradient_flow
from recurra.pipeline.training.loop import DivergedError
from recurra.pipeline.training.media_front_end import with_samples
from recurra.pipeline.training.trainer import Trainer
from recurra.pipeline.training.warm_start import WarmStart
from recurra.pipeline.workspace import Workspace
from recurra.serving.adapter import Row
from recurra.serving.check import Unexported, checking_export
from recurra.serving.export import write_export
from recurra.serving.names import EXTRAS
from recurra.serving.repository import Repository
from recurra.serving.servable import Servable

_CHECKED_EXAMPLES = 32
_CHECKED_STEPS = 500
_EXPORTING = "Exporting and checking the model"


def run_stages(
    job: Job,
    splits: Splits,
    sources: dict[str, Any],
    devices: Devices,
    workspace: Workspace,
    progress: Progress,
) -> dict[str, Any] | None:
    """Returns as `run` does. `sources` has the data's `digest`, and any `warm_start`'s version."""
    progress.begin("Validating the data")
    warm_start = None
    if origin := sources["warm_start"]:
        lineage = Lineage.of(workspace.home, origin["job_id"])
        own_copy = lineage.copied_to(workspace.scratch / "origin")
        warm_start = WarmStart(origin["version"], own_copy, job, splits)
    trainer = Trainer(job, splits, warm_start, devices)
    planned, task = trainer.plan(job)  # A mistake in the job ends it before it opens a run.
    validation, findings = trainer.validate(task)
    progress.warn(*findings)

    progress.begin("Opening the MLflow run")
    tracker = Tracker(workspace, progress)
    with (
        tracker.run(job.name, sources["digest"]["sha256"]) as run,
        devices.team.explaining_faults(),  # In time for the run to show the reason.
    ):
        run.log_parameters({f"devices.{k}": v for k, v in devices.summary.items() if v})
        run.log_data(job, splits, sources["digest"])
        with run.artifacts("data") as folder:
            validation.write(folder)
            write_report(folder / "report.html", job.name, validation, findings)

        checkpoint = workspace.checkpoint
        outcome: dict[str, Any] = {}
        if job.search:
            from recurra.pipeline.tuning import Search  # Optuna is optional.

            search = Search(job, trainer, run, workspace.scratch)
            if not search.run(progress, lambda: tracker.pause(run)):
                return None
            winner, checkpoint, outcome["search"] = search.outcome()
            planned, task = trainer.plan(winner)
        stages = _Stages(planned, task, trainer, run, workspace, progress)
        state = stages.train(checkpoint)

        # On the CPU, where the model will be served, and whose rounding the check expects.
        with Repository(workspace.home.models).staging(workspace.id) as export, tf.device("CPU:0"):
            contender = stages.export(state, export)
            validation.keep(export / EXTRAS)
            outcome |= {
                "metrics": contender.manifest["metrics"],
                "epochs": len(state.history),
                "best_epoch": state.best_epoch,
                "stopped_by": state.stopped_by,
                "devices": devices.summary,
                "loses": contender.manifest.get("loses"),
            }
            release = Release(planned, trainer.scored, tracker, run, workspace, progress)
            return release.publish(export, contender, outcome)


@dataclass(frozen=True)
class _Stages:
    job: Job
    task: BaseTask
    trainer: Trainer
    run: Run
    workspace: Workspace
    progress: Progress

    def train(self, checkpoint: Path) -> State:
        self.progress.begin("Training")
        self.run.log_job(self.job)
        try:
            return self.trainer.train(
                self.job, self.task, checkpoint, self.progress, self.run.log_epoch
            )
        except DivergedError as error:
            if self.workspace.is_foreground or not checkpoint.exists():
                raise
            rate = self.job.training.learning_rate / 10
            raise DivergedError(
                f"{error} The last good checkpoint is kept. To go on from it, run `recurra resume "
                f"{self.workspace.id} --set training.learning_rate={rate:.2g}`."
            ) from None

    def export(self, state: State, export: Path) -> Contender:
        """Writes, checks and scores the export of the best weights, or of their refit."""
        task, feature, manifest = self.task, self.trainer.feature, self._manifest()
        self.progress.begin("Backtesting" if task.refitted_on else _EXPORTING)
        # Built outside the strategy, so that the export holds plain variables.
        model = self.trainer.first_model(self.job, task)
        with self.run.artifacts("training") as folder:
            weights = {"before training": model.get_weights(), "after training": state.best_weights}
            rows = self.trainer.validation_steps(task)
            write_gradient_flow(folder, model, weights, rows, task.stride)
        model.set_weights(state.best_weights)
        task.calibrate(model)

        scored = dict(list(self.trainer.scored.by_name().items())[1:])
        predictions: dict[str, list[Row]] = {}
        if task.refitted_on:  # Each split is scored by the last weights that have not seen it.
            before: Any = Unexported(task.endpoints(model))
            seen = [name for name in scored if name in task.refitted_on]
            predictions = {name: answers_to_score(before, manifest, scored[name]) for name in seen}
            self.progress.begin("Refitting on all the history")
            checkpoint = self.workspace.scratch / "refit.npz"
            with tf.device(None):
                refitted = self.trainer.refit(self.job, task, state, checkpoint, self.progress)
            model.set_weights(refitted)
            self.progress.begin(_EXPORTING)

        endpoints = with_samples(task.endpoints(model), feature)
        write_export(export, endpoints, [*feature.resources, *task.resources])
        sample = evenly(scored["validation"], _CHECKED_EXAMPLES)
        if task.is_windowed:
            sample = [replace(example, input=example.input[:_CHECKED_STEPS]) for example in sample]
        with checking_export(export, endpoints, instances_for(manifest, sample)):
            servable = Servable(export)
            # Through the export, so that the figures describe what is served.
            for name in scored.keys() - predictions.keys():
                predictions[name] = answers_to_score(servable, manifest, scored[name])
            metrics = {"validation_loss": state.history[state.best_epoch - 1]["validation_loss"]}
            for name, examples in scored.items():
                metrics |= self._scores(name, examples, predictions[name], manifest)
            with self.run.artifacts("evaluation") as folder:
                self.run.log_curves(task.illustrate(model, servable, predictions, folder))
        self.run.log_outcome(state.best_epoch, state.stopped_by or "", metrics)
        if loses := manifest.get("loses"):
            self.progress.warn(f"THE MODEL LOSES TO A BASELINE. {loses}")
            self.run.log_warning("loses_to_a_baseline", loses)
        manifest["metrics"] = metrics
        return Contender(servable, manifest, self._leave_lineage(model, manifest))

    def _scores(
        self, split: str, examples: Examples, predictions: list[Row], manifest: dict[str, Any]
    ) -> Metrics:
        """The manifest keeps the verdict of the last split, which is the one that tuned nothing."""
        scores, verdict = all_scores(self.job.task, examples, predictions)
        manifest["loses"] = verdict and f"On the {split} data, {verdict}."
        results = task_module(self.job.task, "results")
        if split == "validation":
            self.progress.warn(*results.findings(examples, scores))
        elif hasattr(results, "findings_of_test"):
            self.progress.warn(*results.findings_of_test(scores, self.task.legend))
        return {f"{split}_{metric}": value for metric, value in scores.items()}

    def _manifest(self) -> dict[str, Any]:
        return {
            "task": self.job.task,
            "job_id": self.workspace.id,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "columns": self.job.data.columns().model_dump(),
            "suffix": next(map(suffix_of, self.job.data.train), ""),
            "inputs": list(self.trainer.feature.signature),
            "interface": asdict(Interface.of(self.job, self.trainer.splits)),
            "least_rate": self.trainer.feature.state.get("rate", 0),  # Of a sound, in hertz.
            "legend": self.task.legend,
            "main_metric": self.job.promotion.metric,
            "scored_signature": self.task.scored_signature,
            "is_windowed": self.task.is_windowed,
        } | ({"no_step": self.task.no_step} if self.task.no_step else {})

    def _leave_lineage(self, model: keras.Model, manifest: dict[str, Any]) -> Rows:
        splits, warm_start = self.trainer.scored, self.trainer.warm_start
        inherited = warm_start.trained_on if warm_start else fingerprints([])
        # A series' own files will have its past again, and a later backtest is of later steps.
        held_out = [] if splits.columns.target_form == "future" else splits.validation
        rows = Rows(np.union1d(splits.train.fingerprints, inherited), held_out)
        start = {
            "keys": self.job.model_dump(mode="json"),
            "interface": manifest["interface"],
            "feature": self.trainer.feature.state,
            "task": self.task.state,
        }
        Lineage.of(self.workspace.home, self.workspace.id).write(start, model.get_weights(), rows)
        return rows
