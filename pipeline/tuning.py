"""Optuna's search of a job's `search` space. Each trial is a child run, and none is registered."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_args

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState
from pydantic import TypeAdapter

from recurra.errors import InputError
from recurra.pipeline.job import Job
from recurra.pipeline.job_file import with_changes
from recurra.pipeline.progress import Progress
from recurra.pipeline.search import Range
from recurra.pipeline.tracking.run import Run
from recurra.pipeline.training.checkpoints import Metrics
from recurra.pipeline.training.trainer import Trainer
from recurra.storage import read_record, write_record

# TensorFlow never frees what it has compiled, which is some 200 MB a trial.
_TRIALS_IN_A_PROCESS = 5
_RANDOM_TRIALS = 5
_TRIALS_BEFORE_PRUNING = 3
_TENTHS_BEFORE_PRUNING = 3
_DRAWS_FOR_A_NEW_POINT = 200
_STATES = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass
class _Trial:
    number: int
    point: dict[str, Any]  # As Optuna sees it, with a choice as its position.
    values: dict[str, Any]
    state: str = "failed"
    score: float | None = None
    loss: float | None = None
    error: str | None = None
    seconds: float = 0.0
    # By tenths of the planned epochs, as trials may plan different numbers of them.
    curve: dict[str, float] = field(default_factory=dict)


class Search:
    """Each trial follows from the seed and the trials before it, so a search can be resumed."""

    def __init__(self, job: Job, trainer: Trainer, run: Run, scratch: Path) -> None:
        assert job.search
        self._options, self._job = job.search, with_changes(job, {"search": None})
        self._trainer, self._run, self._scratch = trainer, run, scratch
        self._metric = job.search.metric or next(iter(job.CURVES))
        self._direction = job.CURVES[self._metric]
        self._space = {key: _distribution(job, key, v) for key, v in job.search.space.items()}
        self._record = scratch / "trials.json"
        self._trials = [_Trial(**trial) for trial in read_record(self._record).get("trials", [])]
        optuna.logging.set_verbosity(optuna.logging.WARNING)

    def run(self, progress: Progress, pause: Callable[[], bool]) -> bool:
        """False if it has paused, to go on in a new process. `pause` says whether it may."""
        options, first = self._options, len(self._trials)
        while len(self._trials) < options.trials and not self._is_out_of_time():
            if not (asked := self._ask()):
                break
            done = len(self._trials)
            if done > first and done % _TRIALS_IN_A_PROCESS == 0 and pause():
                return False
            progress.begin(f"Trial {done + 1} of {options.trials}")
            self._trials.append(self._try(asked, progress))
            write_record(self._record, {"trials": list(map(asdict, self._trials))})
            for other in self._trials:
                if other is not self._best():
                    self._checkpoint(other).unlink(missing_ok=True)
        return True

    def outcome(self) -> tuple[Job, Path, dict[str, Any]]:
        """The winner's job and its checkpoint, and a summary."""
        if not (best := self._best()):
            raise InputError(f"Every trial failed. The first: {self._trials[0].error}")
        self._run.log_parameters({"search.best_trial": best.number, "search.metric": self._metric})
        shown = ("number", "values", "state", "score", "error")
        summary = {
            "metric": f"validation_{self._metric}",
            "best_trial": best.number,
            "best_values": best.values,
            "trials": [{key: getattr(trial, key) for key in shown} for trial in self._trials],
        }
        return with_changes(self._job, best.values), self._checkpoint(best), summary

    def _is_out_of_time(self) -> bool:
        minutes = self._options.max_minutes
        return minutes is not None and sum(t.seconds for t in self._trials) >= 60 * minutes

    def _best(self) -> _Trial | None:
        """The loss settles a tie, which is common in the accuracy of a few rows."""
        sign = -1 if self._direction == "maximize" else 1
        finished = (trial for trial in self._trials if trial.state == "finished")
        return min(finished, key=lambda t: (sign * (t.score or 0), t.loss), default=None)

    def _checkpoint(self, trial: _Trial) -> Path:
        return self._scratch / f"trial-{trial.number}.npz"

    def _ask(self) -> optuna.Trial | None:
        """None once no untried point can be found."""
        seed = (self._job.training.seed + 1) * (len(self._trials) + 1) % 2**32
        study = optuna.create_study(
            direction=self._direction,
            sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
            pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, _TENTHS_BEFORE_PRUNING),
        )
        study.add_trials(
            optuna.trial.create_trial(
                state=_STATES[trial.state],
                value=trial.score if trial.state == "finished" else None,
                params=trial.point,
                distributions=self._space,
                intermediate_values={int(tenth): value for tenth, value in trial.curve.items()},
            )
            for trial in self._trials
        )
        at_random = optuna.samplers.RandomSampler(seed)
        for _ in range(_DRAWS_FOR_A_NEW_POINT):
            asked = study.ask(self._space)
            if all(asked.params != trial.point for trial in self._trials):
                return asked
            study.sampler = at_random
        return None

    def _try(self, asked: optuna.Trial, progress: Progress) -> _Trial:
        values = {
            key: _typed(self._job, key, among[asked.params[key]])
            if isinstance(among, list)
            else asked.params[key]
            for key, among in self._options.space.items()
        }
        trial, started = _Trial(len(self._trials) + 1, asked.params, values), time.monotonic()
        shown = (f"{key.rpartition('.')[2]} {_short(value)}" for key, value in values.items())
        run = self._run.child(trial.number, f"trial {trial.number}: {', '.join(shown)}")
        try:
            self._train(trial, asked, run, progress)
            trial.state = "finished"
        except optuna.TrialPruned:
            trial.state = "pruned"
            run.log_tag("stopped_by", "pruning")
        except InputError as error:  # Such as a loss that overflows, or keys that contradict.
            trial.error = str(error)
            run.log_tag("error", trial.error)
            progress.warn(f"Trial {trial.number} failed. {error}")
        run.end("FAILED" if trial.error else "FINISHED")
        trial.seconds = time.monotonic() - started
        return trial

    def _train(self, trial: _Trial, asked: optuna.Trial, run: Run, progress: Progress) -> None:
        job, task = self._trainer.plan(with_changes(self._job, trial.values))
        run.log_job(job)
        name, epochs = f"validation_{self._metric}", job.training.epochs or 1

        def on_epoch(epoch: int, metrics: Metrics) -> None:
            run.log_epoch(epoch, metrics)
            trial.score, tenth = metrics[name], 10 * epoch // epochs
            if str(tenth) not in trial.curve and epoch < epochs:
                trial.curve[str(tenth)] = metrics[name]
                asked.report(metrics[name], tenth)
                if asked.should_prune():
                    raise optuna.TrialPruned

        state = self._trainer.train(job, task, self._checkpoint(trial), progress, on_epoch)
        best = state.history[state.best_epoch - 1]
        trial.score, trial.loss = best[name], best["validation_loss"]
        kept = {key: value for key, value in best.items() if key.startswith("validation_")}
        run.log_outcome(state.best_epoch, state.stopped_by or "", kept)


def _distribution(job: Job, key: str, values: Range | list[Any]) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(range(len(values)))
    kind = _type_of(job, key)
    is_whole = all(isinstance(bound, int) for bound in (values.low, values.high))
    if int in (kind, *get_args(kind)) or (is_whole and kind is Any):
        return IntDistribution(int(values.low), int(values.high), values.log)
    return FloatDistribution(values.low, values.high, values.log)


def _type_of(job: Job, key: str) -> Any:
    section, name, *inner = key.split(".")
    return Any if inner else type(getattr(job, section)).model_fields[name].annotation


def _typed(job: Job, key: str, choice: Any) -> Any:
    """As the job will hold it: YAML reads 1e-3 as text."""
    return TypeAdapter(_type_of(job, key)).validate_python(choice)


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
