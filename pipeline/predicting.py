"""Writes the answers of `recurra predict` a part at a time, so that memory stays flat."""

import gc
import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from recurra.errors import InputError
from recurra.pipeline import terminal
from recurra.pipeline.processes import Report
from recurra.pipeline.spreadsheet import csv_writer
from recurra.pipeline.tasks import task_module
from recurra.pipeline.trained_model import findings_of, load
from recurra.serving.tensors import files_wrapped

Rows = list[dict[str, Any]]

_PLACES = ("file", "line", "series")


def write_answers(
    report: Report, spool: str, forms: list[str], folder: str | None, **request: Any
) -> int:
    """Into `spool`, as a file for each of `forms`: `csv`, `json` or `table`. Returns its rows."""
    tempfile.tempdir = spool  # Which the parent clears, however this process ends.
    model = load(request["name"], request["version"])
    display = task_module(model.manifest["task"], "display")
    if folder and not hasattr(display, "as_file"):
        raise InputError(
            f"--folder: the answers of {model.manifest['task']} are no files. Use --output."
        )
    with findings_of(report, request["strict"]) as findings:
        examples = model.read(request["path"], request["overrides"])
    facts, done, written = model.facts | {"warnings": findings}, 0, 0
    gc.disable()  # Answers hold no cycles, and this process ends with them.
    with ExitStack() as stack:
        if "csv" in forms:
            write_csv = stack.enter_context(csv_writer(Path(spool, "csv")))
        texts = {
            form: stack.enter_context(
                Path(spool, form).open("w", encoding="utf-8", errors="backslashreplace")
            )
            for form in ("json", "table")
        }
        texts["json"].write(json.dumps(facts, indent=2)[:-2] + ',\n  "predictions": [')
        for part in model.answer_parts(examples):
            part = list(map(files_wrapped, part))
            shown, rows = _for_people(part, display, facts)
            if "csv" in forms:
                write_csv(rows)
            if "json" in forms:
                lines = (f"\n    {json.dumps(answer)}" for answer in part)
                texts["json"].write("," * bool(done) + ",".join(lines))
            if "table" in forms:
                with redirect_stdout(texts["table"]):
                    terminal.print_records(list(shown), has_header=not done)
            for number, answer in enumerate(part if folder else [], start=done + 1):
                place = f"{number:0{len(str(len(examples)))}}-{Path(answer['file']).stem}"
                suffix, content = display.as_file(answer, facts)
                Path(str(folder)).mkdir(parents=True, exist_ok=True)
                Path(str(folder), place + suffix).write_bytes(content)
            done, written = done + len(part), written + len(rows)
        texts["json"].write("\n  ]\n}\n")
    return written


def _for_people(
    answers: Rows, display: ModuleType, legend: dict[str, Any]
) -> tuple[Iterator[dict[str, Any]], Rows]:
    """Brief rows for a terminal, and whole ones for a spreadsheet."""
    if hasattr(display, "rows"):
        rows = [row for answer in answers for row in display.rows(answer, legend)]
        return iter(rows), rows
    pairs = [(answer, display.summarise(answer)) for answer in answers]
    shown = ({k: answer[k] for k in _PLACES if k in answer} | summary for answer, summary in pairs)
    return shown, [answer | summary | answer for answer, summary in pairs]  # Its own columns lead.
