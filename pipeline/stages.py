"""From examples to a registered model: validate, train, export, check, evaluate, register."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import keras
import numpy as np
import tensorflow as tf

from recurra.data.batching import make_batches
from recurra.data.digest import digest_files
from recurra.data.examples import Example
from recurra.data.features import Feature, fit_feature
from recurra.data.report import write_report
from recurra.data.splits import Splits
from recurra.data.validation import validate
from recurra.pipeline.home import Home
from recurra.pipeline.job import Job
from recurra.pipeline.progress import Progress
from recurra.pipeline.tasks import task_module
from recurra.pipeline.tracking import Run, Tracker
from recurra.pipeline.training.cells import make_cell
from recurra.pipeline.training.devices import choose_strategy, use_training_threads
from recurra.pipeline.training.encoding import encode
from recurra.pipeline.training.gradient_flow import write_gradient_flow
from recurra.pipeline.training.loop import Metrics, Outcome, fit
from recurra.serving.check import checking_export
from recurra.serving.export import Endpoint, write_export
from recurra.serving.repository import Repository, write_manifest
from recurra.serving.servable import Servable

_CHECKED_EXAMPLES = 32
_VALIDATION_BATCH_SIZE = 256

Encoded = dict[str, list[np.ndarray]]  # The sequences of `train` and of `validation`.


class Task(Protocol):
    """What a task's `network` module builds from the job, the splits and the feature."""

    legend: dict[str, Any]  # What is needed to read the model's outputs, such as its classes.

    def targets(self, examples: Sequence[Example]) -> np.ndarray: ...

    def build_model(self) -> keras.Model: ...

    def scores(self, outputs: tf.Tensor, target: tf.Tensor, /) -> dict[str, tf.Tensor]:
        """Each row's `loss`, and any other figure to draw a curve of."""

    def endpoints(self, model: keras.Model) -> dict[str, Endpoint]: ...


def run_stages(job: Job, splits: Splits, progress: Progress) -> dict[str, Any]:
    use_training_threads()
    strategy, device = choose_strategy(job.training.device)
    make_cell(job.model)  # A mistake in its options ends the job before it opens a run.
    home = Home.current()
    repository = Repository(home.models)

    progress.begin("Validating the data")
    feature = fit_feature(splits.train, splits.columns)
    encoded = {name: encode(getattr(splits, name), feature) for name in ("train", "validation")}
    lengths = [len(sequence) for sequence in encoded["train"]]
    job = job.with_values(data=dict(splits.columns) | feature.settings, training={"device": device})
    job = task_module(job.task, "defaults").resolve(job, splits, lengths)
    task: Task = task_module(job.task, "network").Task(job, splits, feature)
    validation = validate(splits, feature)
    progress.warnings += task_module(job.task, "examples").findings(splits) + validation.anomalies

    progress.begin("Opening the MLflow run")
    with Tracker(home).run(job, digest_files(job.data.files())) as run:
        progress.update(run_id=run.id, experiment_id=run.experiment_id)
        with run.artifacts("data") as folder:
            validation.write(folder)
            write_report(folder / "report.html", job.name, validation, progress.warnings)

        progress.begin("Training")
        model, outcome = _train(job, task, splits, encoded, strategy, run, progress)

        progress.begin("Exporting and checking the model")
        with repository.staging() as export:
            endpoints = task.endpoints(model)
            write_export(export, endpoints, feature.resources)
            write_manifest(export, _manifest(job, task, feature, run))
            sample = splits.validation[:: -(-len(splits.validation) // _CHECKED_EXAMPLES)]
            with checking_export(
                export, endpoints, [e.instance(feature.signature) for e in sample]
            ):
                metrics = _evaluate(job, task, splits, feature, export, run, progress)
            metrics = {"validation_loss": outcome.best_metrics["validation_loss"]} | metrics
            run.log_outcome(outcome.best_epoch, outcome.stopped_by, metrics)

            progress.begin("Registering the model")
            version, path = run.register(export, repository)
    return {
        "run_id": run.id,
        "experiment_id": run.experiment_id,
        "model": job.name,
        "version": version,
        "export_path": str(path),
        "metrics": metrics,
        "epochs": outcome.epochs,
        "best_epoch": outcome.best_epoch,
        "stopped_by": outcome.stopped_by,
        "warnings": progress.warnings,
    }


def _train(
    job: Job,
    task: Task,
    splits: Splits,
    encoded: Encoded,
    strategy: tf.distribute.Strategy,
    run: Run,
    progress: Progress,
) -> tuple[keras.Model, Outcome]:
    options, replicas = job.training, strategy.num_replicas_in_sync
    assert options.batch_size
    train = make_batches(
        encoded["train"], task.targets(splits.train), options.batch_size, replicas, options.seed
    )
    held_out = make_batches(
        encoded["validation"], task.targets(splits.validation), _VALIDATION_BATCH_SIZE, replicas
    )
    latest = ""

    def on_step(epoch: int, done: int, total: int) -> None:
        progress.step(done, total, f"epoch {epoch}{latest}")

    def on_epoch(epoch: int, metrics: Metrics) -> None:
        nonlocal latest
        latest = f", validation loss {metrics['validation_loss']:.3f}"
        run.log_epoch(epoch, metrics)

    keras.utils.set_random_seed(options.seed)
    with strategy.scope():
        trained = task.build_model()
    first_weights = trained.get_weights()
    outcome = fit(trained, task.scores, train, held_out, options, strategy, on_step, on_epoch)
    # Rebuilt outside the strategy, so that the export holds plain variables.
    model, best_weights = task.build_model(), trained.get_weights()
    with run.artifacts("training") as folder:
        weights = {"before training": first_weights, "after training": best_weights}
        write_gradient_flow(folder, model, weights, encoded["validation"], job.model.stride or 1)
    model.set_weights(best_weights)
    return model, outcome


def _evaluate(
    job: Job,
    task: Task,
    splits: Splits,
    feature: Feature,
    export: Path,
    run: Run,
    progress: Progress,
) -> Metrics:
    """Through the export, so that the figures describe what is served."""
    servable, results = Servable(export), task_module(job.task, "results")
    metrics: Metrics = {}
    with run.artifacts("evaluation") as folder:
        for name, examples in splits.by_name().items():
            if name != "train":
                predictions = servable.predict([e.instance(feature.signature) for e in examples])
                scores = results.score(examples, predictions)
                metrics |= {f"{name}_{metric}": value for metric, value in scores.items()}
                results.draw(examples, predictions, folder, name)
                if name == "validation":
                    progress.warnings += results.findings(examples, scores)
    return metrics


def _manifest(job: Job, task: Task, feature: Feature, run: Run) -> dict[str, Any]:
    return {
        "task": job.task,
        "run_id": run.id,
        "columns": job.data.columns().model_dump(),
        "inputs": list(feature.signature),
        "channels": feature.size if job.data.kind == "numbers" else None,
        "legend": task.legend,
    }
