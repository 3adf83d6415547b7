"""One task a folder, found by scanning. Only `network` and what it alone uses import TensorFlow.

A folder needs an `__init__.py` and each of these modules.

- `options`: `Job`, a `job.Job` with `METRICS` and `CURVES`, and `DataOptions`, the type of its
  `data`. That class's `COLUMNS`, from `data/columns.py`, decides the form of an example's `target`.
- `examples`: `read(job, cache=None)`, which returns checked `Splits` with validation rows,
  `findings(job, splits, earlier)`, and `to_score(examples, legend)`, which checks and returns those
  that a published model is evaluated on. It may have both `read_new(files, columns)` and
  `to_predict(examples, legend)`, to read a published model's data in its own way.
- `proposal`: `propose(survey)`, the data keys for `recurra init`, or None if the task does not fit.
  Where several tasks fit, the user is asked.
- `defaults`: `resolve(job, splits, lengths)`, which returns the job with the keys that were None
  filled in, `promotion.metric` among them. `lengths` are the steps of some encoded training rows.
- `network`: `fit_feature(job, splits, earlier)`, and `Task(job, splits, feature, earlier)`
  as `protocol.py` describes it.
- `results`: `score(examples, predictions)`, with a number or None for each of `METRICS`,
  `findings(validation, scores)`, and `lost_outputs(legend, live_legend)`, which says what clients
  would no longer get, or is None. It may have `baselines(examples, predictions)`, with
  `verdict(scores, baselines)` on what the model loses, and `findings_of_test(scores, legend)`.
- `display`: `summarise(prediction)`, a row's cells by column, or `rows(prediction, legend)`, for
  `recurra predict`. It may have `as_file(prediction, legend)`, which gives an ending and the bytes.

A `prediction` is one row of a signature's outputs, by name. Findings are a list of warnings, each
with its remedy. Data that cannot be used raises `InputError`.
`earlier` is None, or in a warm start the `state` of the earlier model's feature or task.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from types import ModuleType


@dataclass(frozen=True)
class Undecided:
    """A proposed key that the user must fill in."""

    choices: list[str]


def task_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]


def task_module(task: str, part: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{task}.{part}")
