"""What a version leaves to later jobs: a state to start from, and which rows it has seen.

It is kept apart from the export, which gets copied to other machines, as it holds users' rows.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recurra.data.examples import Example
from recurra.data.table import Row
from recurra.errors import InputError
from recurra.pipeline.archives import read_archive, write_archive
from recurra.pipeline.home import Home
from recurra.storage import replacing

_MAX_HELD_OUT_ROWS = 1000


class Rows(NamedTuple):
    trained_on: np.ndarray  # Fingerprints, with those of any model that it started from.
    held_out: Sequence[Example]  # Validation rows, evenly chosen.


class Lineage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @classmethod
    def of(cls, home: Home, job_id: str) -> "Lineage":
        return cls(home.lineage / job_id)

    def copied_to(self, folder: Path) -> "Lineage":
        """For a job that may be resumed after the version is deleted."""
        for path in self._folder.glob("*.npz"):
            if not (folder / path.name).exists():
                with path.open("rb") as source, replacing(folder / path.name) as copy:
                    shutil.copyfileobj(source, copy)
        return Lineage(folder)

    def write(self, start: dict[str, Any], weights: Sequence[np.ndarray], rows: Rows) -> None:
        write_archive(self._folder / "start.npz", start, weights=weights)
        kept = evenly(rows.held_out, _MAX_HELD_OUT_ROWS)
        write_archive(
            self._folder / "rows.npz",
            {"static": [example.static for example in kept]},
            trained_on=[rows.trained_on],
            inputs=[_stored(example.input) for example in kept],
            targets=[_stored(example.target) for example in kept],
        )

    def start(self) -> dict[str, Any]:
        """The job's `keys` and `interface`, the `feature`'s and `task`'s states, and `weights`."""
        if not (path := self._folder / "start.npz").exists():
            raise InputError(
                "training.warm_start: that version has nothing in RECURRA_HOME/lineage. "
                "Copy that from where the model was trained, or drop the warm start."
            )
        return read_archive(path)

    def rows(self) -> Rows:
        """None at all, of a model that was trained elsewhere."""
        if not (path := self._folder / "rows.npz").exists():
            return Rows(fingerprints([]), [])
        stored = read_archive(path)
        rows = zip(stored["inputs"], stored["targets"], stored["static"], strict=True)
        examples = [
            Example(Row(path.name, row), _cell(given), _cell(target), static=tuple(static))
            for row, (given, target, static) in enumerate(rows, start=1)
        ]
        return Rows(stored["trained_on"][0], examples)

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def fingerprints(examples: Sequence[Example]) -> np.ndarray:
    return np.fromiter((each.fingerprint() for each in examples), np.uint64, len(examples))


def evenly(examples: Sequence[Example], most: int) -> Sequence[Example]:
    return examples[:: -(-len(examples) // most) or 1]


def _stored(cell: Any) -> Any:
    """NumPy's own bytes lose their last zeros."""
    return (
        np.frombuffer(cell, np.uint8) if isinstance(cell, bytes) else [] if cell is None else cell
    )


def _cell(array: np.ndarray) -> Any:
    if array.ndim >= 2:
        return array
    return array.tobytes() if array.dtype == np.uint8 else array.tolist()
