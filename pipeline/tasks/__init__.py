"""One task a folder, found by scanning. Only `network` and what it alone uses import TensorFlow.

- `options`: `Job`, the job's keys, and `DataOptions`, those of its `data`.
- `examples`: `read(job, cache)`, which returns checked splits, `findings(job, splits, earlier)`,
  and `to_score(examples, legend)`, which checks those that a published model is evaluated on.
  It may have `read_new(files, columns)` and `to_predict(examples, legend)`, for a model's data.
- `proposal`: `propose(survey)`, the data keys for `recurra init`, or None if the task does not fit.
- `defaults`: `resolve(job, splits, lengths)`, which fills in the keys that depend on the data.
- `network`: `fit_feature(job, splits, earlier)`, and `Task(job, splits, feature, earlier)`
  as `protocol.py` describes it.
- `results`: `score(examples, predictions)`, `findings(validation, scores)`, and
  `lost_outputs(legend, live_legend)`, which says what clients would no longer get. It may have
  `baselines(examples, predictions)`, with `verdict(scores, baselines)` on what the model loses,
  and `findings_of_test(scores, legend)`.
- `display`: `summarise(prediction)`, or `rows(prediction, legend)`, for `recurra predict`. It may
  have `as_file(prediction, legend)`, which gives an ending and the bytes.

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
