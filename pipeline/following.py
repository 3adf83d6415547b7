"""A worker of a cluster other than its chief. It helps to train, and keeps nothing."""

from typing import Any

from recurra.data.splits import Splits
from recurra.pipeline.job import Job
from recurra.pipeline.progress import Progress
from recurra.pipeline.training.devices import Devices
from recurra.pipeline.training.trainer import Trainer
from recurra.pipeline.training.warm_start import WarmStart


def follow(
    job: Job, splits: Splits, sources: dict[str, Any], devices: Devices, progress: Progress
) -> None:
    """It meets the chief wherever `run_stages` trains."""
    trainer = Trainer(job, splits, WarmStart.of(sources["warm_start"], job, splits), devices)
    planned, task = trainer.plan(job)
    progress.begin("Training")
    state = trainer.train(planned, task, None, progress, lambda *_: None)
    if task.refitted_on:
        progress.begin("Refitting on all the history")
        trainer.refit(planned, task, state, None, progress)
    progress.begin("Waiting for the chief to publish the model")
