"""Whether a new model is clearly worse than the live one, on rows that neither trained on."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recurra.data.examples import Example
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.answers import answers_to_score
from recurra.pipeline.home import Home
from recurra.pipeline.interface import Interface
from recurra.pipeline.job import Job
from recurra.pipeline.lineage import Lineage, Rows, evenly, fingerprints
from recurra.pipeline.tasks import task_module
from recurra.serving.repository import read_manifest
from recurra.serving.servable import Servable

_FEWEST_ROWS = 10
_MOST_ROWS = 5000
_LEAST_RELATIVE_MARGIN = 0.02
_STANDARD_ERRORS = 2
_GROUPS = 20
_ROWS = {
    "validation": "validation rows",
    "test": "test rows",
    "earlier": "of the live version's validation rows",
    "relearnt": "of the live version's validation rows (not all unseen)",
    "own": "validation rows of its own",
}
_LINE = (
    "- `{metric}` on {count:,} {description}: {new:.4g} for this version and {live:.4g} for "
    "version {live_version}, with a margin of {margin:.2g}."
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Contender:
    servable: Servable
    manifest: dict[str, Any]
    rows: Rows

    def answers(self, examples: Sequence[Example]) -> list[tuple[Example, Any]]:
        examples = evenly(examples, _MOST_ROWS)
        found = answers_to_score(self.servable, self.manifest, examples)
        return list(zip(examples, found, strict=True))


class _RowSet(NamedTuple):
    name: str
    for_new: Sequence[Example]
    for_live: Sequence[Example]


def compare(
    job: Job, splits: Splits, new: Contender, live_version: int, live_path: Path, home: Home
) -> dict[str, Any] | None:
    """`objection` says why the new model should not go live. None if the live one is broken."""
    try:
        manifest = read_manifest(live_path)
        interface, servable = Interface(**manifest["interface"]), Servable(live_path)
    except Exception as error:  # A damaged export raises errors of many kinds.
        _log.warning("Version %d cannot be loaded to compare with: %s", live_version, error)
        return None
    live = Contender(servable, manifest, Lineage.of(home, manifest["job_id"]).rows())
    verdict: dict[str, Any] = {"live_version": live_version, "metric": job.promotion.metric}
    if not interface.fits(own := Interface.of(job, splits)):
        objection = (
            f"it is made to {own}, and clients of version {live_version} expect to {interface}"
        )
        return verdict | {"scores": [], "objection": objection}
    results = task_module(job.task, "results")
    if objection := results.lost_outputs(new.manifest["legend"], manifest["legend"]):
        return verdict | {"scores": [], "objection": objection}
    if (rate := new.manifest.get("least_rate", 0)) > manifest.get("least_rate", 0):
        objection = f"it refuses sounds below {rate:,} Hz, which version {live_version} takes"
        return verdict | {"scores": [], "objection": objection}
    found = (_score(job, rows, new, live) for rows in _sets(splits, new.rows, live.rows))
    scores = list(filter(None, found))
    objections = (
        f"its {job.promotion.metric} on {score['count']:,} {score['description']} is "
        f"{score['new']:.4g}, against {score['live']:.4g} for version {live_version}"
        for score in scores
        if score["is_worse"]
    )
    return verdict | {"scores": scores, "objection": next(objections, None)}


def as_markdown(comparison: dict[str, Any]) -> str:
    live, objection = comparison["live_version"], comparison["objection"]
    # It may quote a label, which must not become a link or a picture.
    objection = objection and re.sub(r"[^\w ,.']|_", lambda found: f"&#{ord(found[0])};", objection)
    verdict = f"**Held back**, because {objection}." if objection else f"Replaced version {live}."
    lines = (_LINE.format(**comparison, **score) for score in comparison["scores"])
    return "\n".join([verdict, "", *lines])


def _sets(splits: Splits, new: Rows, live: Rows) -> list[_RowSet]:
    """Validation rows share any fault of the new training data, so a second set is sought.

    That is the test data, or else the live version's validation rows. If the new model has trained
    on those, they flatter it, so a loss on them still counts. As a win does not, each model is then
    also scored on its own validation rows.
    """
    seen = np.concatenate([new.trained_on, live.trained_on])

    def unseen(name: str, examples: Sequence[Example]) -> list[_RowSet]:
        is_seen = np.isin(fingerprints(examples), seen)
        rows = [example for example, skip in zip(examples, is_seen, strict=True) if not skip]
        return (
            [_RowSet(name, rows, rows)] if sum(row.answers for row in rows) >= _FEWEST_ROWS else []
        )

    last_resort = [
        _RowSet("relearnt", live.held_out, live.held_out),
        _RowSet("own", new.held_out, live.held_out),
    ]
    return unseen("validation", splits.validation) + (
        unseen("test", splits.test)
        or unseen("earlier", live.held_out)
        or [rows for rows in last_resort if min(len(rows.for_new), len(rows.for_live)) > 1]
    )


def _score(job: Job, rows: _RowSet, new: Contender, live: Contender) -> dict[str, Any] | None:
    """None where the metric is undefined, or the live model cannot read the rows."""
    metric, results = job.promotion.metric, task_module(job.task, "results")
    assert metric
    own = new.answers(rows.for_new)
    try:
        answers = own, live.answers(rows.for_live)
    except InputError as error:  # As with sounds at a lower rate than it has learnt.
        _log.warning("The live version is not compared on the %s: %s", _ROWS[rows.name], error)
        return None
    groups = min(_GROUPS, *map(len, answers))

    def scores(without_group: int | None = None) -> list[Any]:
        kept = ([a for i, a in enumerate(each) if i % groups != without_group] for each in answers)
        return [results.score(*zip(*pairs, strict=True))[metric] for pairs in kept]

    new_score, live_score = scores()
    if new_score is None or live_score is None:
        return None
    margin = job.promotion.margin
    if margin is None:
        noise = _standard_error(lambda group: -np.diff(np.array(scores(group), float))[0], groups)
        margin = max(_LEAST_RELATIVE_MARGIN * abs(live_score), _STANDARD_ERRORS * noise)
    sign = 1 if job.METRICS[metric] == "maximize" else -1
    return {
        "rows": rows.name,
        "description": _ROWS[rows.name],
        "count": len(answers[0]),
        "new": new_score,
        "live": live_score,
        "margin": margin,
        "is_worse": sign * (live_score - new_score) > margin,
    }


def _standard_error(without_group: Callable[[int], float], groups: int) -> float:
    """By the jackknife, which suits any metric, and pairs the rows that both models answered."""
    if groups < 2:
        return 0.0
    return float(np.nanstd([without_group(group) for group in range(groups)]) * (groups - 1) ** 0.5)
