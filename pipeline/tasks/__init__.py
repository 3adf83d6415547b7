"""One task a folder, found by scanning. Only `network` and what it alone uses import TensorFlow.

- `options`: `Job`, the job's keys.
- `examples`: `read(job)`, which returns checked splits, and `findings(splits, earlier)`.
- `defaults`: `resolve(job, splits, lengths)`, which fills in the keys that depend on the data.
- `network`: `fit_feature(examples, columns, earlier)`, and `Task(job, splits, feature, earlier)`
  as `protocol.py` describes it.
- `results`: `score(examples, predictions)`, `findings(validation, scores)`, and
  `lost_outputs(legend, live_legend)`, which says what clients would no longer get.
- `display`: `summarise(prediction)`, for `recurra predict`.

`earlier` is None, or in a warm start the `state` of the earlier model's feature or task.
"""

import importlib
import pkgutil
from types import ModuleType


def task_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]


def task_module(task: str, part: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{task}.{part}")
