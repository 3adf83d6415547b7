"""What one job's data allows: any number of models, trained on the same rows and feature."""

import logging
from collections.abc import Callable
from pathlib import Path

import keras

from recurra.data.batching import Batches, make_batches, stream_batches
from recurra.data.splits import Splits
from recurra.pipeline.job import Job
from recurra.pipeline.progress import Progress
from recurra.pipeline.tasks import task_module
from recurra.pipeline.tasks.protocol import Task
from recurra.pipeline.training.cells import make_cell
from recurra.pipeline.training.checkpoints import Checkpoints, Metrics, State
from recurra.pipeline.training.devices import choose_strategy
from recurra.pipeline.training.encoding import encode
from recurra.pipeline.training.loop import Position, fit
from recurra.pipeline.training.warm_start import WarmStart

_VALIDATION_BATCH_SIZE = 256

_log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, job: Job, splits: Splits, warm_start: WarmStart | None) -> None:
        self.splits = splits
        self.warm_start = warm_start
        self._strategy, self._device = choose_strategy(job.training.device)
        self._network = task_module(job.task, "network")
        earlier = warm_start and warm_start.feature
        self.feature = self._network.fit_feature(splits.train, splits.columns, earlier)
        self.encoded = {
            split: encode(getattr(splits, split), self.feature) for split in ("train", "validation")
        }

    def plan(self, job: Job) -> tuple[Job, Task]:
        """The job with a value for every key, and its task."""
        if self.warm_start:
            job = self.warm_start.adopt(job)
        make_cell(job.model)  # For a mistake in its options.
        data = dict(self.splits.columns) | self.feature.settings
        job = job.with_values(data=data, training={"device": self._device})
        lengths = [len(sequence) for sequence in self.encoded["train"]]
        job = task_module(job.task, "defaults").resolve(job, self.splits, lengths)
        earlier = self.warm_start and self.warm_start.task
        return job, self._network.Task(job, self.splits, self.feature, earlier)

    def first_model(self, job: Job, task: Task) -> keras.Model:
        """The model before any step, the same at each call."""
        keras.utils.set_random_seed(job.training.seed)
        model = task.build_model()
        if self.warm_start:
            self.warm_start.fill(model)
        return model

    def train(
        self,
        job: Job,
        task: Task,
        checkpoint: Path,
        progress: Progress,
        on_epoch: Callable[[int, Metrics], None],
    ) -> State:
        latest, has_stepped = "", False

        def on_step(at: Position) -> None:
            nonlocal has_stepped
            if not has_stepped and at.done > 1:
                _log.info("Went on from the checkpoint of step %d.", at.done - 1)
            has_stepped = True
            progress.step(detail=f"epoch {at.epoch} of {at.epochs}{latest}", **at._asdict())

        def on_each_epoch(epoch: int, metrics: Metrics) -> None:
            nonlocal latest
            latest = f", validation loss {metrics['validation_loss']:.3f}"
            if has_stepped:
                figures = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
                _log.info("Epoch %d: %s", epoch, figures)
            on_epoch(epoch, metrics)

        train, validation = self._batches(job, task)
        with self._strategy.scope():
            model = self.first_model(job, task)
        return fit(
            model,
            task.scores,
            train,
            validation,
            job.training,
            self._strategy,
            Checkpoints(checkpoint),
            on_step,
            on_each_epoch,
        )

    def _batches(self, job: Job, task: Task) -> tuple[Batches, Batches]:
        """For training and for validation."""
        splits, replicas = self.splits, self._strategy.num_replicas_in_sync
        size, seed = job.training.batch_size, job.training.seed
        assert size
        if splits.stream:
            train = stream_batches(splits.stream, self.feature, task.targets, size, replicas)
        else:
            targets = task.targets(splits.train)
            train = make_batches(self.encoded["train"], targets, size, replicas, seed)
        rows, targets = self.encoded["validation"], task.targets(splits.validation)
        return train, make_batches(rows, targets, _VALIDATION_BATCH_SIZE, replicas)
