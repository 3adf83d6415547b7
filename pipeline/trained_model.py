"""A published model, used from Python or on a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.examples import read_examples
from recurra.data.readers import find_files, has_column
from recurra.errors import InputError, RecurraError
from recurra.options import Options
from recurra.pipeline.home import Home
from recurra.pipeline.job_file import apply_overrides
from recurra.pipeline.parsing import parse_options
from recurra.pipeline.processes import Report
from recurra.serving.repository import Repository, read_manifest


class _FileOptions(Options):
    data: Columns


class TrainedModel:
    """`legend` says how to read the outputs: a classifier's has the order of its `classes`."""

    def __init__(self, name: str, version: int | str | None = None) -> None:
        self.name = name
        self._repository = Repository(Home.current().models)
        self.version, self.path = self._repository.find(name, version)
        self.manifest = read_manifest(self.path)
        self.legend = self.manifest["legend"]
        self._servable: Any = None

    def predict(
        self, instances: Sequence[Any], signature: str = "serving_default"
    ) -> list[dict[str, Any]]:
        """The outputs for each of `instances`, which are as in a REST request, or arrays."""
        from recurra.serving.adapter import listed

        instances = listed(instances)
        if self._servable is None:
            # Only now, so that a wrong name or file is reported without a wait for TensorFlow.
            from recurra.serving.servable import Servable

            _, self.path = self._repository.find(self.name, self.version)  # A promotion moves it.
            try:
                self._servable = Servable(self.path)
            except Exception as error:  # A damaged export raises errors of many kinds.
                raise RecurraError(
                    f"Cannot load {self.path}: {error}. Use another version, or train again."
                ) from error
        return self._servable.predict(instances, signature)

    def predict_file(self, path: str | Path, overrides: Sequence[str] = ()) -> list[dict[str, Any]]:
        """The outputs for each record, with its `file` and `line`, and its `series` if it has one.

        The columns are those of training, unless `overrides` such as `data.input=body` differ.
        """
        read = {k: v for k, v in self.manifest["columns"].items() if k not in ("target", "mask")}
        trained = Columns(**read).outside_training()
        keys = {"data": trained.model_dump(exclude={"encoding"})}
        files = find_files(Path(path))
        apply_overrides(overrides, keys)
        columns = parse_options(_FileOptions, keys).data
        # Only a padded file has a length, whatever the training files had.
        if (length := trained.length) and columns.length == length:
            is_padded = any(has_column(file, length, columns.encoding) for file in files)
            columns = columns.model_copy(update={"length": length if is_padded else None})
        inputs = self.manifest["inputs"]
        if columns.kind == "text" and len(columns.input or []) != len(inputs):
            raise InputError(f"The model reads {len(inputs)} text columns. Check data.input.")
        examples, _ = read_examples(files, columns, self.manifest["interface"]["channels"])
        predictions = self.predict([example.instance(inputs) for example in examples])
        return [
            example.place._asdict()
            | ({"series": example.series} if example.series else {})
            | outputs
            for example, outputs in zip(examples, predictions, strict=True)
        ]


def load(name: str, version: int | str | None = None) -> TrainedModel:
    """The version of a model in RECURRA_HOME with that number or label, or else the live one."""
    return TrainedModel(name, version)


def predict_for_command(
    _: Report, name: str, version: str | None, path: str, overrides: list[str]
) -> dict[str, Any]:
    model = load(name, version)
    predictions = model.predict_file(path, overrides)
    source = {"model": name, "version": model.version, "task": model.manifest["task"]}
    return source | model.legend | {"predictions": predictions}
