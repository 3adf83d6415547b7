"""The manual's examples and links, against the code.

Only the Python blocks of layers.md are run. Jobs are checked by the schema, without their data, and
`recurra` commands in shell blocks are parsed. Other Python is compiled, and its `recurra.` names
are looked up, but not the methods of what they return. Of a command in running text, only the name
and the options are looked up. No job is trained, and no other shell command is checked.
"""

import ast
import pkgutil
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml
from pydantic import Field

from recurra.pipeline.cell_names import cell_files
from recurra.pipeline.cli import app
from recurra.pipeline.job import Job
from recurra.pipeline.job_file import parse_job, parse_keys
from recurra.pipeline.tasks import task_names

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
LAYERS = DOCS / "layers.md"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMANDS = typer.main.get_command(app).commands
# What a page that shows only some sections leaves to the reader.
REST_OF_A_JOB = {"name": "example", "task": "classify", "data": {"train": "train.csv"}}
OTHER_YAML = {"services", "patches"}  # Of Compose and Kustomize.

reference = runpy.run_path(str(DOCS / "write_reference.py"))


def blocks(page, language):
    return [code for kind, code in FENCE.findall(page.read_text()) if kind == language]


def prose(page):
    return FENCE.sub("", page.read_text())


def each(find):
    found = [
        pytest.param(item, id=f"{page.name}-{number}")
        for page in PAGES
        for number, item in enumerate(find(page), start=1)
    ]
    assert found  # Or pytest would skip the test.
    return found


def jobs_in(page):
    return [code for code in blocks(page, "yaml") if not yaml.safe_load(code).keys() <= OTHER_YAML]


def commands_in(page):
    """After the last `recurra` in a line, as containers and namespaces have that name too."""
    for code in blocks(page, "sh"):
        for line in code.replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:[^#]*\s)?(?<!-n )recurra(?::gpu)? +([a-z][^|>;&]*)", line):
                yield shlex.split(found[1], comments=True)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_up_to_date():
    written = reference["page"](reference["jobs_by_task"]())
    assert (DOCS / "reference.md").read_text() == written, "Run `make docs`."


@pytest.mark.parametrize("task", task_names())
def test_every_key_has_a_description(task):
    keys = dict(reference["keys_of"](reference["jobs_by_task"]()[task]))
    assert "training.epochs" in keys
    assert [name for name, key in keys.items() if not key.meaning] == []


def test_a_new_task_is_listed_with_only_its_own_keys():
    class New(Job):
        METRICS = CURVES = {"loss": "minimize"}  # noqa: RUF012

        beats: int = Field(3, ge=1, le=7, description="In a bar.")

    section = reference["page"]({"new": New}).partition("## `new`")[2]

    rows = [line for line in section.splitlines() if line.startswith("| `")]
    assert rows == ["| `beats` | integer ≥ 1, ≤ 7 | `3` | In a bar. |"]


@pytest.mark.parametrize("code", each(jobs_in))
def test_a_job_passes_the_schema(code):
    keys = parse_keys(code, "The job")
    parse_job(keys if "task" in keys else REST_OF_A_JOB | keys)


@pytest.mark.parametrize("task", task_names())
def test_every_task_has_a_page_with_a_job(task):
    assert task in [yaml.safe_load(code).get("task") for code in jobs_in(DOCS / f"{task}.md")]


@pytest.mark.parametrize("words", each(commands_in))
def test_a_command_parses(words):
    name, *arguments = words
    COMMANDS[name].make_context(name, arguments)


def test_commands_in_running_text_exist_with_their_options():
    mentions = [m for page in PAGES for m in re.findall(r"`recurra\s+([a-z][^`]*)`", prose(page))]
    assert mentions
    for name, *words in map(str.split, mentions):
        options = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options | {"--help"}, name


@pytest.mark.parametrize("code", each(lambda page: blocks(page, "python")))
def test_python_compiles_and_its_names_exist(code):
    compile(code, "example", "exec")
    for node in ast.walk(ast.parse(code)):
        names = []
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            names = [ast.unparse(node)]
        for name in names:
            if re.fullmatch(r"recurra(\.\w+)+", name):
                pkgutil.resolve_name(name)


@pytest.mark.parametrize("code", each(lambda page: blocks(page, "python") * (page == LAYERS)))
def test_an_example_of_the_layers_runs(code):
    if "use_training_threads" in code:  # It must come before TensorFlow's first op.
        subprocess.run([sys.executable, "-c", code], check=True)
    else:
        exec(code, {})


def test_the_layers_page_has_every_cell_and_its_familys_equations():
    text = LAYERS.read_text()
    equations = text.partition("## Equations")[2].partition("\n## ")[0].lower()
    for name, family in cell_files().items():
        assert f"`{name}`" in text
        assert f"**{family}**" in equations


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    broken, text = [], re.sub(r"`[^`]*`", "", prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", prose(PAGES[0]), re.MULTILINE))
    assert listed == {page.name for page in PAGES[1:]}
