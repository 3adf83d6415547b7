"""Scores by the length of the input, or by another size of a generator, in and beyond training."""

import csv
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from recurra.data.examples import Example
from recurra.data.splits import Splits
from recurra.pipeline.tasks.transduce.examples import counts, resized
from recurra.pipeline.tasks.transduce.options import Job
from recurra.pipeline.tasks.transduce.results import Predictions, score
from recurra.serving.servable import Servable

_MAX_GROUPS = 20

Sample = tuple[str, Example, dict[str, Any]]  # A title, an example and its prediction.


@dataclass
class SizeTable:
    name: str
    trained: tuple[int, int]
    scores: dict[int, dict[str, float]] = field(default_factory=dict)
    _rows: dict[int, int] = field(default_factory=dict)
    _firsts: dict[int, tuple[Example, dict[str, Any]]] = field(default_factory=dict)

    def add(self, size: int, examples: list[Example], predictions: Predictions) -> None:
        self.scores[size], self._rows[size] = score(examples, predictions), len(examples)
        self._firsts[size] = examples[0], predictions[0]

    def is_trained(self, size: int) -> bool:
        return self.trained[0] <= size <= self.trained[1]

    def by_metric(self) -> dict[str, dict[int, float]]:
        metrics = next(iter(self.scores.values()))
        return {m: {size: scores[m] for size, scores in self.scores.items()} for m in metrics}

    def curves(self) -> dict[str, dict[int, float]]:
        return {f"{metric}_by_{self.name}": curve for metric, curve in self.by_metric().items()}

    def samples(self) -> dict[str, Sample]:
        """The first example of the largest size within training's, and of the largest beyond."""
        largest = {
            "trained" if size <= self.trained[1] else "untrained": size for size in self.scores
        }
        span = " to ".join(map(str, dict.fromkeys(self.trained)))
        return {
            f"{kind}_{self.name}": (
                f"{self.name.capitalize()} {size}, after training on {span}",
                *self._firsts[size],
            )
            for kind, size in largest.items()
        }

    def write(self, path: Path) -> None:
        with path.open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow([self.name, "trained", "sequences", *self.by_metric()])
            for size, scores in self.scores.items():
                table.writerow([size, self.is_trained(size), self._rows[size], *scores.values()])


def score_by_size(
    job: Job, splits: Splits, servable: Servable, predictions: Mapping[str, Predictions]
) -> list[SizeTable]:
    """On new examples from a generator, or else on the test data, or else on validation."""
    if not job.data.synthetic:
        split = "test" if splits.test else "validation"
        return [_by_steps(splits.train.sample, list(getattr(splits, split)), predictions[split])]
    problem, tables = job.data.problem(), []
    for name in problem.ranges:
        tables.append(SizeTable(name, getattr(problem, name)))
        for size, examples in resized(job, name).items():
            tables[-1].add(size, examples, servable.run([example.input for example in examples]))
    return tables


def _by_steps(train: list[Example], examples: list[Example], predictions: Predictions) -> SizeTable:
    """Near lengths share a group, named by its longest. None spans an end of training's range."""
    trained = [len(example.input) for example in train if counts(example)]
    table = SizeTable("length", (min(trained), max(trained)))
    pairs = [pair for pair in zip(examples, predictions, strict=True) if counts(pair[0])]
    pairs.sort(key=lambda pair: -len(pair[0].input))
    lengths = np.unique([len(example.input) for example, _ in pairs])
    ends = lengths[::-1][:: -(-len(lengths) // _MAX_GROUPS)]
    ends = np.union1d(ends, [min(trained) - 1, max(trained)])
    groups = defaultdict(list)
    for pair in pairs:
        groups[np.searchsorted(ends, len(pair[0].input))].append(pair)
    for group in reversed(groups.values()):
        table.add(len(group[0][0].input), [e for e, _ in group], [p for _, p in group])
    return table
