"""An export as an MLflow model, which `mlflow.pyfunc.load_model` runs on raw input."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow import pyfunc
from mlflow.models import Model

from recurra.data.table import find_columns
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
        if isinstance(given, dict | pd.DataFrame):
            frame = pd.DataFrame({name: list(given[name]) for name in given})
            answers = self._servable.predict(self._instances(frame))
            return pd.DataFrame(answers, index=getattr(given, "index", None))
        return self._servable.predict([given] if isinstance(given, str) else list(given))

    def _instances(self, frame: pd.DataFrame) -> list[Any]:
        """From a lone column, the signature's inputs, or the columns that were trained on."""
        inputs, trained = self._manifest["inputs"], self._manifest["columns"]["input"]
        if self._manifest["columns"]["kind"] == "text":
            frame = frame.fillna("")  # An empty cell of a CSV file.
        if frame.shape[1] == 1:
            return frame.iloc[:, 0].tolist()
        if set(inputs) <= set(frame):
            return frame[inputs].to_dict("records")
        chosen = frame.iloc[:, find_columns(trained, list(map(str, frame)), "The frame")]
        if len(trained) == 1:
            return chosen.iloc[:, 0].tolist()
        if self._manifest["columns"]["kind"] == "text":
            return chosen.set_axis(inputs, axis=1).to_dict("records")
        return [np.column_stack(channels) for channels in chosen.itertuples(index=False)]
