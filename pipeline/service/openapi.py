"""The parts of the OpenAPI description that FastAPI cannot see, as we parse bodies ourselves."""

from typing import Any

from pydantic.json_schema import models_json_schema

from recurra.pipeline.job import ADJUSTABLE_ON_RESUME
from recurra.pipeline.tasks import task_module, task_names

_SCHEMAS = "#/components/schemas/"


def _body(schema: dict[str, Any], *media_types: str, required: bool = True) -> dict[str, Any]:
    content = {media_type: {"schema": schema} for media_type in media_types}
    return {"requestBody": {"required": required, "content": content}}


FILE = _body({"type": "string", "format": "binary"}, "application/octet-stream")
JOB = _body({"$ref": f"{_SCHEMAS}JobFile"}, "application/json", "application/yaml")
CHANGES = _body(
    {
        "type": "object",
        "properties": {key: {"type": "number"} for key in ADJUSTABLE_ON_RESUME},
        "additionalProperties": False,
    },
    "application/json",
    required=False,
)
TEXT: dict[int | str, Any] = {200: {"content": {"text/plain": {"schema": {"type": "string"}}}}}


def add_job_schemas(description: dict[str, Any]) -> None:
    """Adds `JobFile`, which is one of the tasks' schemas."""
    jobs = {task: task_module(task, "options").Job for task in task_names()}
    references, found = models_json_schema(
        [(job, "validation") for job in jobs.values()], ref_template=_SCHEMAS + "{model}"
    )
    choices = [
        {"allOf": [references[job, "validation"], {"properties": {"task": {"const": task}}}]}
        for task, job in jobs.items()
    ]
    description["components"]["schemas"] |= found["$defs"] | {"JobFile": {"oneOf": choices}}
