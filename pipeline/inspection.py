"""Checks a job's data without training, or new data against a model, and writes the report."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recurra.pipeline.home import Home
from recurra.pipeline.job_file import parse_job
from recurra.pipeline.new_data import check_new_data, read_new_data
from recurra.pipeline.processes import Report
from recurra.pipeline.progress import Progress
from recurra.pipeline.run import read_data, warm_start_of
from recurra.pipeline.trained_model import load

if TYPE_CHECKING:
    from recurra.data.validation import Validation


def validate_job(report: Report, keys: dict[str, Any], output: str | None) -> dict[str, Any]:
    job, progress, home = parse_job(keys), Progress(report), Home.current()
    origin = warm_start_of(job, home)
    progress.begin("Reading the data")
    splits, _ = read_data(job, home)
    progress.begin("Validating the data")
    from recurra.pipeline.training.trainer import Trainer
    from recurra.pipeline.training.warm_start import WarmStart

    trainer = Trainer(job, splits, WarmStart.of(origin, job, splits))
    _, task = trainer.plan(job)
    return _reported(job.name, *trainer.validate(task), output, "job")


def validate_against(
    report: Report,
    model: str,
    paths: list[str],
    overrides: list[str],
    output: str | None,
    job_keys: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """`model` is NAME, or NAME/VERSION. `job_keys` are the columns of a job that named `paths`."""
    name, _, version = model.partition("/")
    trained, progress = load(name, version or None), Progress(report)
    progress.begin("Reading the data")
    overrides = _as_overrides(job_keys, trained.manifest) if job_keys else overrides
    examples = read_new_data(paths, trained.manifest, overrides, None)
    progress.begin("Comparing it with the training data")
    validation, findings = check_new_data(
        examples, trained.find(), trained.manifest, trained.servable, drift=True
    )
    departures = validation.shifts + validation.anomalies
    return _reported(name, validation, departures + findings, output, "drift") | {
        "version": trained.version,
        "has_drifted": bool(departures),
    }


def _as_overrides(keys: dict[str, Any], manifest: dict[str, Any]) -> list[str]:
    """Training makes an input static if it has one value a row, and so must the same job now."""
    inputs, static = keys.get("input", []), manifest["columns"]["static"] or []
    if moved := [column for column in inputs if column in static]:
        kept = [column for column in inputs if column not in moved]
        keys = keys | {"input": kept, "static": keys.get("static", []) + moved}
    return [f"data.{key}={json.dumps(value)}" for key, value in keys.items()]


def _reported(
    name: str, validation: "Validation", findings: Sequence[str], output: str | None, kind: str
) -> dict[str, Any]:
    from recurra.data.report import write_report

    home = Home.current()
    home.create()
    folder = home.reports / name / kind
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    validation.write(folder)
    page = Path(output or folder / "report.html").expanduser().absolute()
    write_report(page, name, validation, findings)
    return {
        "model": name,
        "records": {k: each.datasets[0].num_examples for k, each in validation.statistics.items()},
        "findings": findings,
        "distances": {k: [d._asdict() for d in each] for k, each in validation.distances.items()},
        "report": str(page),
    }
