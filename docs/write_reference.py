"""Writes reference.md from the tasks' schemas. `make docs` runs it."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from recurra.keys import DEFAULT
from recurra.pipeline.job import Job
from recurra.pipeline.tasks import task_module, task_names

PAGE = Path(__file__).with_name("reference.md")

_INTRODUCTION = """\
<!-- Written by `make docs`. To change it, edit the descriptions in the schema. -->

# Job reference

Every key of [a job file](jobs.md). A task's section has its own keys, and those that differ for it,
where an empty cell is as in the tables above. A lone column, path or season may stand for a list of
one. A default in words depends on the data, and the run's `job.yaml` has the value that it took."""
_TYPES = {
    "boolean": "`true`, `false`",
    "integer": "integer",
    "number": "number",
    "object": "mapping",
    "string": "text",
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


class Key(NamedTuple):
    values: str
    default: str
    meaning: str


def keys_of(section: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, Key]]:
    schemas = section.model_json_schema(by_alias=False)["properties"]
    for name, field in sorted(section.model_fields.items(), key=lambda i: not i[1].is_required()):
        kinds = (field.annotation, *get_args(field.annotation))
        if inner := [k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)]:
            yield from keys_of(inner[0], f"{prefix}{name}.")
        else:
            meaning, _, rule = (field.description or "").partition(DEFAULT)
            default = rule.removesuffix(".") or _default(field)
            yield prefix + name, Key(_values(schemas[name]) or "none", default, meaning)


def page(jobs: Mapping[str, type[Job]]) -> str:
    tasks = {task: dict(keys_of(job)) for task, job in jobs.items()}
    common = dict(keys_of(Job))
    shared = _shared(list(tasks.values()), common)
    parts = [_INTRODUCTION, " · ".join(f"[`{task}`](#{task})" for task in tasks)]
    parts += ["## Every task", _table(common), "## Several tasks", _table(shared)]
    for task, keys in tasks.items():
        usual = common | shared
        own = {name: _changes(key, usual.get(name)) for name, key in keys.items()}
        parts += [
            f"## `{task}`",
            f"- From [several tasks](#several-tasks): {_listed([n for n in shared if n in keys])}\n"
            f"- For `promotion.metric`: {_listed(list(jobs[task].METRICS))}\n"
            f"- For `search.metric`: {_listed(list(jobs[task].CURVES))}",
            _table({name: key for name, key in own.items() if any(key)}),
        ]
    return "\n\n".join(parts) + "\n"


def jobs_by_task() -> dict[str, type[Job]]:
    return {task: task_module(task, "options").Job for task in task_names()}


def _shared(tasks: Sequence[Mapping[str, Key]], common: Mapping[str, Key]) -> dict[str, Key]:
    """The keys that have one meaning in several tasks, each in its commonest form."""
    shared = {}
    for name in sorted({name for keys in tasks for name in keys} - common.keys()):
        forms = [keys[name] for keys in tasks if name in keys]
        meaning, count = Counter(key.meaning for key in forms).most_common(1)[0]
        if count > 1:
            key, count = Counter(k for k in forms if k.meaning == meaning).most_common(1)[0]
            shared[name] = key if count > 1 else key._replace(default="by task")
    return shared


def _changes(key: Key, usual: Key | None) -> Key:
    if usual is None:
        return key
    return Key(
        "" if key.values == usual.values else key.values,
        "" if key.default == usual.default else key.default,
        "" if key.meaning == usual.meaning else key.meaning.replace(usual.meaning, "As above."),
    )


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "none" if value in (None, [], {}) else _literal(value)


def _values(schema: Mapping[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(filter(None, map(_values, schema["anyOf"])))
    if "const" in schema or "enum" in schema:
        return ", ".join(map(_literal, schema.get("enum") or [schema["const"]]))
    if schema["type"] == "null":
        return ""
    if schema["type"] == "array":
        most = f", at most {schema['maxItems']}" if "maxItems" in schema else ""
        return f"list ({_values(schema['items'])}){most}"
    kind = "path" if schema.get("format") == "path" else _TYPES[schema["type"]]
    bounds = [f"{sign} {schema[bound]:,}" for bound, sign in _BOUNDS.items() if bound in schema]
    return f"{kind} {', '.join(bounds)}".strip()


def _literal(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(_literal, names)) or "none"


def _table(keys: Mapping[str, Key]) -> str:
    rows = [("Key", "Values", "Default", "Meaning"), ("---",) * 4]
    rows += [(f"`{name}`", *key) for name, key in keys.items()]
    escaped = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


if __name__ == "__main__":
    PAGE.write_text(page(jobs_by_task()), encoding="utf-8")
