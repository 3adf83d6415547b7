"""What the commands print: results on standard output, and notes on standard error."""

import json
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_WIDEST_DETAIL = 80
_OF_A_BASELINE = re.compile("(.+?)_((?:seasonal_)?naive)")
_SERVERS = {"jobs": "Job API", "mlflow": "MLflow UI", "models": "Model server", "grpc": "Its gRPC"}


def note(text: str) -> None:
    print("\n".join(map(printable, text.splitlines())), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2), flush=True)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    sys.stdout.flush()


def print_records(records: Sequence[Mapping[str, object]], has_header: bool = True) -> None:
    rows = ([f"{v:.7g}" if isinstance(v, float) else v for v in r.values()] for r in records)
    header = [[key.upper() for key in records[0]]] if has_header else []
    print_table([*header, *rows])


def metric_rows(metrics: Mapping[str, float | None]) -> list[tuple[str, str]]:
    """Each with its baselines' beside it."""
    rows: dict[str, list[str]] = {}
    for name, value in metrics.items():
        if parts := _OF_A_BASELINE.fullmatch(name):
            rows[parts[1]].append(f"{parts[2].replace('_', ' ')} {_figure(value)}")
        else:
            rows[name] = [_figure(value)]
    return [
        (name, "".join(f"{cell:<18}" for cell in cells).strip()) for name, cells in rows.items()
    ]


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4g}"


def print_result(result: Mapping[str, Any], mlflow_url: str | None = None) -> None:
    epochs = f"{result['epochs']}, ended by training.{result['stopped_by']}"
    state = "live" if result["live"] else "held back"
    if search := result.get("search"):
        _print_trials(search)
    print_table(
        [
            ("Model", f"{result['model']}, version {result['version']}, {state}"),
            *([("LOSES TO A BASELINE", result["loses"])] if result.get("loses") else []),
            *metric_rows(result["metrics"]),
            *_compared(result["comparison"]),
            ("Epochs", f"{epochs}; kept epoch {result['best_epoch']}"),
            ("Export", result["export_path"]),
            ("MLflow run", mlflow_url or result["run_id"]),
        ]
    )


def _compared(comparison: Mapping[str, Any] | None) -> Iterator[tuple[str, str]]:
    if comparison:
        for score in comparison["scores"]:
            yield (
                f"Against version {comparison['live_version']}",
                f"{comparison['metric']} {score['new']:.4g} to its {score['live']:.4g}, on "
                f"{score['count']:,} {score['description']}",
            )


def _print_trials(search: Mapping[str, Any]) -> None:
    def shown(value: Any) -> Any:
        return "" if value is None else f"{value:.4g}" if isinstance(value, float) else value

    rows = [["Trial", *search["best_values"], search["metric"], ""]]
    for trial in search["trials"]:
        state = "best" if trial["number"] == search["best_trial"] else trial["state"]
        rows.append(
            [trial["number"], *map(shown, [*trial["values"].values(), trial["score"]]), state]
        )
    print_table(rows)
    print()


def print_versions(versions: Sequence[Mapping[str, Any]]) -> None:
    if not versions:
        print("There are no models yet. Train one with `recurra train JOB`.")
        return
    print_records([_version_row(version) for version in versions])


def _version_row(version: Mapping[str, Any]) -> dict[str, object]:
    metrics = version["metrics"] or {}
    names = (f"{split}_{version['main_metric']}" for split in ("test", "validation"))
    return {
        "model": version["model"],
        "version": version["version"],
        "state": "live" if version["live"] else "held back" if version["held"] else "",
        "labels": ", ".join(version["labels"]),
        "created": version["created"] or "",
        "score": next(
            (f"{name} {_figure(metrics[name])}" for name in names if name in metrics), ""
        ),
    }


def print_validation(done: Mapping[str, Any]) -> None:
    for finding in done["findings"]:
        print(printable(finding))
    records = ", ".join(f"{count:,} {split}" for split, count in done["records"].items())
    drift = [("Drift", "yes" if done["has_drifted"] else "none")] if "has_drifted" in done else []
    findings = ("Findings", len(done["findings"]))
    print_table([("Records", records), findings, *drift, ("Report", done["report"])])


def print_pruned(pruned: Mapping[str, Any]) -> None:
    if not (removed := pruned["removed"]):
        print("Nothing is old enough to clear.")
        return
    print_table([(r["kind"], f"{r['bytes'] / 1e6:.1f} MB", r["path"]) for r in removed])
    print(f"{'Would clear' if pruned['dry_run'] else 'Cleared'} {pruned['bytes'] / 1e6:.1f} MB.")


def print_addresses(urls: Mapping[str, str]) -> None:
    print_table([(title, urls[name]) for name, title in _SERVERS.items() if name in urls])


def print_jobs(jobs: Sequence[Mapping[str, Any]]) -> None:
    if not jobs:
        print("There are no such jobs. Send one with `recurra submit JOB`.")
        return
    keys = ("id", "name", "state", "submitted")
    print_records([{key: job[key] for key in keys} | {"detail": _detail(job)} for job in jobs])


def print_job(job: Mapping[str, Any]) -> None:
    print_jobs([job])
    print()
    if job["result"]:
        print_result(job["result"], job["mlflow_url"])
    elif job["mlflow_url"]:
        print_table([("MLflow run", job["mlflow_url"])])
    for warning in job["progress"].get("warnings", []):
        note(f"Warning: {warning}")
    if job["error"]:
        note(f"Error: {job['error']}")


def _detail(job: Mapping[str, Any]) -> str:
    if job["result"]:
        return f"version {job['result']['version']}{'' if job['result']['live'] else ', held back'}"
    if job["error"]:
        return textwrap.shorten(job["error"], _WIDEST_DETAIL, placeholder="...")
    progress = job["progress"]
    return f"{progress.get('stage', '')} {progress.get('detail', '')}{time_left(progress)}"


def time_left(progress: Mapping[str, Any]) -> str:
    if (seconds := progress.get("seconds_left")) is None:
        return ""
    return f", {seconds:.0f} s left" if seconds < 100 else f", {seconds / 60:.0f} min left"


def printable(text: str) -> str:
    """Spells out control characters, with which text in the data could command a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )
