"""Training that is stopped at any step, and resumed, ends as if it had not been."""

import numpy as np
import pytest

from recurra.errors import DamagedError
from recurra.pipeline.job_file import load_job
from recurra.pipeline.progress import Progress
from recurra.pipeline.tasks import task_module
from recurra.pipeline.training.checkpoints import Checkpoints, State
from recurra.pipeline.training.trainer import Trainer

COPY = {
    "name": "copy",
    "task": "transduce",
    "data": {"synthetic": "copy", "synthetic_options": {"length": [1, 3]}, "epoch_size": 36},
    "model": {"units": 8, "recurrent_dropout": 0.2},
    "training": {"batch_size": 4},
}


class Stop(Exception):
    pass


class StoppingAt(Progress):
    def __init__(self, step):
        super().__init__(lambda _: None)
        self.last_step, self.steps = step, []

    def step(self, done, **_):
        self.steps.append(done)
        if done == self.last_step:
            raise Stop


@pytest.mark.parametrize("source", ["shuffled rows", "a stream", "carried states"])
def test_resumed_training_equals_uninterrupted_training(
    source, topics_job, write, tmp_path, monkeypatch
):
    verse = {"task": "generate", "data": {"train": write("a.txt", "To be or not to be.\n" * 125)}}
    jobs = {"shuffled rows": topics_job, "a stream": COPY, "carried states": COPY | verse}
    job = load_job(jobs[source], ["training.epochs=3"])
    trainer = Trainer(job, task_module(job.task, "examples").read(job), None)

    def train(name, progress):
        return trainer.train(*trainer.plan(job), tmp_path / name, progress, lambda *_: None)

    whole = train("whole.npz", StoppingAt(None))
    monkeypatch.setattr(Checkpoints, "is_due", True)
    # Epochs have 9 steps: the checkpoints are from the last of one, and the middle of the next.
    for step in (10, 15):
        with pytest.raises(Stop):
            train("parts.npz", StoppingAt(step))
    resumed = train("parts.npz", last := StoppingAt(None))

    assert last.steps == list(range(15, 28))
    assert resumed.history == whole.history
    np.testing.assert_equal(resumed.best_weights, whole.best_weights)


def test_an_emptied_checkpoint_is_damaged_and_not_absent(write):
    with pytest.raises(DamagedError):
        Checkpoints(write("checkpoint.npz", b"")).load()


def test_a_state_that_has_overflowed_does_not_replace_a_good_one(tmp_path):
    checkpoints = Checkpoints(tmp_path / "checkpoint.npz")
    checkpoints.save(State(step=1, variables=[np.ones(2)]))
    checkpoints.save(State(step=2, variables=[np.array([1, np.nan])]))
    assert checkpoints.load().step == 1
