"""What one job's data allows: any number of models, trained on the same rows and feature."""

import json
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

import keras
import numpy as np

from recurra.data.batching import Batches, make_batches, stream_batches
from recurra.data.checks import check_splits
from recurra.data.encoded_shards import read_batches, write_shards
from recurra.data.features.static import with_static
from recurra.data.splits import MOST_VALIDATION_ROWS, Splits
from recurra.data.validation import Validation, validate
from recurra.pipeline.job import Job
from recurra.pipeline.progress import Progress
from recurra.pipeline.tasks import task_module
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.training.cells import check_cell
from recurra.pipeline.training.checkpoints import Checkpoints, Metrics, State
from recurra.pipeline.training.defaults import ROWS_MEASURED
from recurra.pipeline.training.devices import Devices
from recurra.pipeline.training.encoding import encode
from recurra.pipeline.training.loop import Position, fit
from recurra.pipeline.training.warm_start import WarmStart

_VALIDATION_BATCH_SIZE = 256
_MOST_VALUES_IN_BATCH = 1 << 24  # Which a video's frames soon reach.
_ROWS_THAT_COUNT, _MOST_COUNTED_SIZE = 100, 1 << 20  # To see how many rows an example makes.
_MOST_TEST_ROWS = 200_000
_MOST_SCORED_SIZE = 1 << 26  # In characters or values.
# A refit's share of the time, of the steps that led to the best epoch, and of the learning rate.
_REFIT_SHARE = 0.25

_log = logging.getLogger(__name__)


class Trainer:
    def __init__(
        self, job: Job, splits: Splits, warm_start: WarmStart | None, devices: Devices | None = None
    ) -> None:
        self.splits = splits
        self.warm_start = warm_start
        self.devices = devices or Devices()
        self._network = task_module(job.task, "network")
        earlier = warm_start.feature if warm_start else None
        sequence = self._network.fit_feature(job, splits, earlier)
        self.feature = with_static(sequence, splits.train.sample, splits.columns, earlier)
        self.encode = partial(encode, feature=self.feature)
        self._job = job
        self._latest: tuple[BaseTask, keras.Model, Batches, Batches] | None = None
        self._lengths = list(map(len, self.encode(splits.train.at_most(ROWS_MEASURED))))

    @cached_property
    def scored(self) -> Splits:
        """With no more validation and test rows than are worth the time and memory to score."""
        validation = self.splits.validation.at_most(MOST_VALIDATION_ROWS, _MOST_SCORED_SIZE // 2)
        test = self.splits.test.at_most(_MOST_TEST_ROWS, _MOST_SCORED_SIZE)
        return replace(self.splits, validation=validation, test=test)

    @cached_property
    def _encoded_validation(self) -> list[np.ndarray]:
        return self.encode(self.scored.validation)

    def validation_steps(self, task: BaseTask) -> list[np.ndarray]:
        """Some rows, as the model reads them."""
        if own := task.own_validation():
            return list(next(iter(own.dataset))["steps"].numpy())
        return self._encoded_validation

    def validate(self, task: BaseTask) -> tuple[Validation, list[str]]:
        """TFDV's results, and all findings."""
        splits, earlier = self.splits, self.warm_start and self.warm_start.task
        findings = check_splits(splits, self.encode)
        findings += task_module(self._job.task, "examples").findings(self._job, splits, earlier)
        findings += task.findings()
        findings += [
            f"{whole[0].place.file}: {len(part):,} of the {len(whole):,} {name} records are "
            "scored, chosen at random. `recurra evaluate` scores all."
            for name, whole in splits.by_name().items()
            if len(part := getattr(self.scored, name)) < len(whole)
        ]
        validation = validate(splits, splits.columns.model_copy(update=self.feature.settings))
        return validation, findings + validation.anomalies + validation.shifts

    def plan(self, job: Job) -> tuple[Job, BaseTask]:
        """The job with a value for every key, and its task."""
        if self.warm_start:
            job = self.warm_start.adopt(job)
        data = dict(self.splits.columns) | self.feature.settings
        job = job.with_values(data=data, training={"device": self.devices.kind})
        job = task_module(job.task, "defaults").resolve(job, self.splits, self._lengths)
        check_cell(job)
        earlier = self.warm_start and self.warm_start.task
        task = self._network.Task(job, self.scored, self.feature, earlier)
        self.devices.team.agree(
            versions=[version(name) for name in ("recurra", "tensorflow", "keras", "numpy")],
            job=job.model_dump(mode="json", exclude={"data": set(job.data.paths())}),
            # Without their fractions, which processors round differently.
            features=json.loads(json.dumps([self.feature.state, task.state]), parse_float=bool),
        )
        return job, task

    def first_model(self, job: Job, task: BaseTask) -> keras.Model:
        """The model before any step, the same at each call."""
        keras.utils.set_random_seed(job.training.seed)
        model = task.build_model()
        if self.warm_start:
            self.warm_start.fill(model)
        return model

    def train(
        self,
        job: Job,
        task: BaseTask,
        checkpoint: Path | None,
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

        minutes = job.training.max_minutes * (1 - _REFIT_SHARE * bool(task.refitted_on))
        options = job.training.model_copy(update={"max_minutes": minutes})
        model, train, validation = self._parts(job, task)
        setting = options, self.devices, Checkpoints(checkpoint, self.devices.team)
        return fit(model, task.scores, train, validation, *setting, on_step, on_each_epoch)

    def refit(
        self, job: Job, task: BaseTask, state: State, checkpoint: Path | None, progress: Progress
    ) -> list[np.ndarray]:
        """The weights after going on from the best ones, with the held-out data too."""
        model, train, validation = self._parts(job, task)
        model.set_weights(state.best_weights)
        count = math.ceil(_REFIT_SHARE * min(state.step, state.best_epoch * train.count))
        batches = task.refit_batches(count)
        shares = {
            k: _REFIT_SHARE * getattr(job.training, k) for k in ("max_minutes", "learning_rate")
        }
        options = job.training.model_copy(update=shares | {"epochs": 1})

        def on_step(at: Position) -> None:
            progress.step(detail="", **at._asdict())

        setting = options, self.devices, Checkpoints(checkpoint, self.devices.team)
        check = replace(validation, count=1)  # There is no epoch to choose.
        return fit(
            model, task.scores, batches, check, *setting, on_step, lambda *_: None
        ).best_weights

    def _parts(self, job: Job, task: BaseTask) -> tuple[keras.Model, Batches, Batches]:
        """The model and its batches, which a refit takes over from training."""
        if not self._latest or self._latest[0] is not task:
            batches = self.batches(job, task)
            with self.devices.strategy.scope():
                self._latest = task, self.first_model(job, task), *batches
        return self._latest[1:]

    def batches(self, job: Job, task: BaseTask) -> tuple[Batches, Batches]:
        """For training and for validation."""
        splits, size, seed = self.splits, job.training.batch_size, job.training.seed
        assert size
        most = min(task.most_steps, _MOST_VALUES_IN_BATCH // self.feature.step.shape.num_elements())
        # Not by the number of replicas, so that a job has the same batches on any devices.
        most *= job.training.micro_batches
        if own := task.own_batches():
            train = own
        elif splits.stream:
            train = stream_batches(splits.stream, self.feature, task.targets, size, most)
        elif splits.train.is_in_memory:
            rows = task.rows(self._encoded_train, task.targets(splits.train))
            train = make_batches(*rows, size, seed, most)
        else:
            train = read_batches(self._shards(task), size, seed, most)
        if own := task.own_validation():
            return train, own
        rows = task.rows(self._encoded_validation, task.targets(self.scored.validation))
        return train, make_batches(*rows, _VALIDATION_BATCH_SIZE, None, most)

    @cached_property
    def _encoded_train(self) -> list[np.ndarray]:
        return self.encode(self.splits.train)

    def _shards(self, task: BaseTask) -> Path:
        examples = self.splits.train
        parts = examples.map_parts(lambda part: task.rows(self.encode(part), task.targets(part)))
        # As text, since the order of a vocabulary gives its ids.
        settings = [self._job.task, json.dumps([self.feature.state, task.state])]

        def write(folder: Path) -> None:
            sample = list(examples.at_most(_ROWS_THAT_COUNT, _MOST_COUNTED_SIZE))
            rows, _ = task.rows(self.encode(sample), task.targets(sample))
            write_shards(folder, parts, len(examples) * len(rows) // len(sample))

        return examples.derived(settings, write)
