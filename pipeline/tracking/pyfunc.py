"""An export as an MLflow model, which `mlflow.pyfunc.load_model` runs on raw input."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow import pyfunc
from mlflow.models import Model

from recurra.data.columns import WHOLE_FILE
from recurra.data.table import find_columns
from recurra.pipeline.answers import answers, instances_for
from recurra.pipeline.new_data import read_new_data
from recurra.serving.adapter import plain
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.repository import read_manifest


def write_model_file(folder: Path) -> None:
    """To stand beside an export. It names no packages, as MLflow would look for ours on PyPI."""
    model = Model()
    pyfunc.add_to_model(model, loader_module=__name__)
    model.save(folder / "MLmodel")


def _load_pyfunc(path: str) -> "_Predictor":
    """MLflow calls it by this name."""
    return _Predictor(Path(path))


class _Predictor:
    def __init__(self, path: Path) -> None:
        from recurra.serving.servable import Servable

        self._manifest = read_manifest(path)
        self._servable = Servable(path)

    def predict(self, given: Any) -> Any:
        """A frame for a frame or a dictionary of columns, and otherwise a list of answers."""
        if isinstance(given, dict):
            given = pd.DataFrame({name: _listed(column) for name, column in given.items()})
        if not isinstance(given, pd.DataFrame):
            return self._answers(_listed(given))
        columns = self._manifest["columns"]
        is_as_served = set(self._manifest["inputs"]) <= set(given)
        is_joined = columns["series"] or columns["static"] or columns["kind"] == "history"
        if is_joined and "values" not in given and not is_as_served:
            rows = self._as_in_training(given)
        elif columns["kind"] == "history":
            rows = pd.Series(given.to_dict("records"), given.index)
        else:
            rows = self._instances(given)
        return pd.DataFrame(self._answers(list(rows)), index=rows.index)

    def _answers(self, instances: list[Any]) -> list[dict[str, Any]]:
        return plain(answers(self._servable, self._manifest, instances, DEFAULT_SIGNATURE))

    def _as_in_training(self, frame: pd.DataFrame) -> pd.Series:
        examples = read_new_data(frame, self._manifest, [], with_target=False)
        rows = pd.Series(instances_for(self._manifest, examples))
        if self._manifest["columns"]["kind"] == "history":
            return rows.set_axis([example.series for example in examples])
        if (series := self._manifest["columns"]["series"]) == WHOLE_FILE:
            return rows
        if not series:
            return rows.set_axis(frame.index)
        ids = _named(frame, [series]).iloc[[example.place.line - 1 for example in examples], 0]
        return rows.set_axis(ids.to_numpy()).sort_index()

    def _instances(self, frame: pd.DataFrame) -> pd.Series:
        """From a lone column, the signature's inputs, or the columns that were trained on."""
        inputs, trained = self._manifest["inputs"], self._manifest["columns"]["input"]
        if is_text := self._manifest["columns"]["kind"] == "text":
            frame = frame.fillna("")  # An empty cell of a CSV file.
        if frame.shape[1] > 1:
            is_as_served = set(inputs) <= set(frame)
            frame = frame[inputs] if is_as_served else _named(frame, trained)
            if frame.shape[1] > 1 and (is_text or is_as_served):
                return pd.Series(frame.set_axis(inputs, axis=1).to_dict("records"), frame.index)
        if frame.shape[1] == 1:
            return frame.iloc[:, 0]
        return pd.Series(map(np.column_stack, frame.itertuples(index=False)), frame.index)


def _named(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return frame.iloc[:, find_columns(columns, list(map(str, frame)), "The frame")]


def _listed(column: Any) -> list[Any]:
    return [column] if isinstance(column, str) else list(column)
