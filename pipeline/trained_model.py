"""A published model, used from Python or on a file."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recurra.data.examples import Example
from recurra.data.store import Examples
from recurra.errors import DataWarning, InputError, RecurraError
from recurra.pipeline.answers import all_scores, answers, answers_to, answers_to_score
from recurra.pipeline.home import Home
from recurra.pipeline.new_data import check_new_data, read_new_data
from recurra.pipeline.processes import Report
from recurra.pipeline.tasks import task_module
from recurra.serving.adapter import listed, plain
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.repository import Repository, read_manifest

if TYPE_CHECKING:
    from recurra.serving.servable import Servable


class TrainedModel:
    """`legend` says how to read the outputs: a classifier's has the order of its `classes`.

    `data` is a file, a folder, a glob, an s3:// URL or a data frame. Its columns are those of
    training, unless `overrides` such as `data.input=body` differ. Each finding is a DataWarning.
    """

    def __init__(self, name: str, version: int | str | None = None) -> None:
        self.name = name
        self._repository = Repository(Home.current().models)
        self.version, self.path = self._repository.find(name, version)
        self.manifest = read_manifest(self.path)
        self.legend = self.manifest["legend"]

    def predict(
        self, instances: Sequence[Any], signature: str = DEFAULT_SIGNATURE
    ) -> list[dict[str, Any]]:
        """The outputs for each of `instances`, as in a REST request, or arrays or a frame."""
        if hasattr(instances, "columns"):
            return self.predict_file(instances)
        instances = listed(instances)
        return plain(answers(self.servable, self.manifest, instances, signature))

    def predict_file(self, data: Any, overrides: Sequence[str] = ()) -> list[dict[str, Any]]:
        """The outputs for each record, with its `file` and `line`, and any `series`."""
        return list(self.predict_each(data, overrides))

    def predict_each(self, data: Any, overrides: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
        """As `predict_file`, one at a time, for more answers than memory holds."""
        return chain.from_iterable(self.answer_parts(self.read(data, overrides)))

    def read(self, data: Any, overrides: Sequence[str]) -> Examples:
        return self._checked(read_new_data(data, self.manifest, overrides, False))

    def answer_parts(self, examples: Examples) -> Iterator[list[dict[str, Any]]]:
        def answer(part: list[Example]) -> list[dict[str, Any]]:
            found = answers_to(self.servable, self.manifest, part, DEFAULT_SIGNATURE)
            return [
                example.place._asdict()
                | ({"series": example.series} if example.series else {})
                | outputs
                for example, outputs in zip(part, plain(found), strict=True)
            ]

        return examples.on_threads(answer)

    def evaluate(self, data: Any, overrides: Sequence[str] = ()) -> dict[str, float]:
        """The task's metrics, and how many `records` they are of."""
        task, examples = self.manifest["task"], read_new_data(data, self.manifest, overrides, True)
        examples = self._checked(task_module(task, "examples").to_score(examples, self.legend))
        predictions = answers_to_score(self.servable, self.manifest, examples)
        scores, verdict = all_scores(task, examples, predictions)
        if verdict:
            warnings.warn(f"THE MODEL LOSES TO A BASELINE: {verdict}.", DataWarning, stacklevel=2)
        return {"records": len(examples)} | scores

    @property
    def facts(self) -> dict[str, Any]:
        source = {"model": self.name, "version": self.version, "task": self.manifest["task"]}
        return source | self.legend

    @cached_property
    def servable(self) -> "Servable":
        # Only now, so that a wrong name or file is reported without a wait for TensorFlow.
        from recurra.serving.servable import Servable

        try:
            return Servable(self.find())
        except RecurraError:
            raise
        except Exception as error:  # A damaged export raises errors of many kinds.
            raise RecurraError(
                f"Cannot load {self.path}: {error}. Use another version, or train again."
            ) from error

    def find(self) -> Path:
        """Where the version lies now, as a promotion moves it."""
        _, self.path = self._repository.find(self.name, self.version)
        return self.path

    def _checked(self, examples: Examples) -> Examples:
        validation, findings = check_new_data(
            examples, self.find(), self.manifest, self.servable, drift=False
        )
        for finding in validation.anomalies + findings:
            warnings.warn(finding, DataWarning, stacklevel=3)
        return examples


def load(name: str, version: int | str | None = None) -> TrainedModel:
    """The version of a model in RECURRA_HOME with that number or label, or else the live one."""
    return TrainedModel(name, version)


@contextmanager
def findings_of(report: Report, is_strict: bool) -> Iterator[list[str]]:
    """For a command. After the block, the list has its DataWarnings, which are reported too."""
    findings: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        yield findings
    findings += [str(each.message) for each in caught or [] if each.category is DataWarning]
    if is_strict and findings:
        raise InputError("\n".join(findings))
    report({"warnings": findings})


def evaluate_for_command(
    report: Report, name: str, version: str | None, path: str, overrides: list[str], strict: bool
) -> dict[str, Any]:
    model = load(name, version)
    with findings_of(report, strict) as findings:
        metrics = model.evaluate(path, overrides)
    scores = {"records": metrics.pop("records"), "metrics": metrics}
    return model.facts | {"warnings": findings} | scores
