"""From keys to checked options, or to one message that says what is wrong with them."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from recurra.errors import InputError, excerpt, suggest

Schema = TypeVar("Schema", bound=BaseModel)


def parse_options(schema: type[Schema], keys: Mapping[str, Any], section: str = "") -> Schema:
    """`section` is where the keys stand in the job, for the messages."""
    try:
        return schema.model_validate(keys)
    except ValidationError as error:
        problems = _problems(error)
        # A misspelt key also makes the right one look missing.
        unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
        others = [problem for problem in problems if problem["type"] != "missing"]
        shown = (others if unknown else problems)[:10]
        raise InputError(
            "\n".join(_explain(problem, schema, section) for problem in shown)
        ) from None


def check_alone(schema: type[BaseModel], keys: Mapping[str, Any], section: str) -> None:
    """Checks each key, but not whether the keys agree with each other."""
    try:
        schema.model_validate(keys)
    except ValidationError as error:
        if problem := next((problem for problem in _problems(error) if problem["loc"]), None):
            raise InputError(_explain(problem, schema, section)) from None


def _problems(error: ValidationError) -> list[Any]:
    """A key of several forms fails once for each, under that form's name. The nearest counts."""
    found: dict[tuple[Any, ...], Any] = {}
    for problem in error.errors():
        place = problem["loc"]
        if problem["type"] != "extra_forbidden":
            place = tuple(part for part in place if part != "str" and "[" not in str(part))
        found.pop(place[:-1] if place != problem["loc"] else (None,), None)
        found.setdefault(place, problem | {"loc": place})
    return list(found.values())


def _explain(problem: Any, schema: type[BaseModel], section: str) -> str:
    prefix = f"{section}." if section else ""
    key = (prefix + ".".join(map(str, problem["loc"]))).rstrip(".")
    match problem["type"]:
        case "extra_forbidden":
            valid = [prefix + name for name in _keys_of(schema)]
            return f"Unknown key {key!r}. {_nearest_key(key, valid)}"
        case "missing":
            return f"The key {key!r} is missing. Add it to the job."
        case "model_type":
            return f"{key}: expected a section of keys, got {excerpt(problem['input'])}."
        case "string_type" if isinstance(problem["input"], bool):
            return f"{key}: YAML reads on, off, yes and no as true or false. Put it in quotes."
        case "value_error":
            reason = str(problem["ctx"]["error"])
            return f"{key}{': ' if key else ''}{reason}{'' if reason[-1] in '.?' else '.'}"
    expected = problem["msg"].replace("Input should", "it should")
    return f"{key}: {expected}, but is {excerpt(problem['input'])}."


def _keys_of(schema: type[BaseModel]) -> Iterator[str]:
    for name, field in schema.model_fields.items():
        yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from (f"{name}.{key}" for key in _keys_of(kind))


def _nearest_key(key: str, valid: list[str]) -> str:
    """Compares last parts, so that a right key in the wrong section is found too."""
    section, _, word = key.rpartition(".")
    siblings = [other for other in valid if other.rpartition(".")[0] == section]
    by_word = {other.rpartition(".")[2]: other for other in [*valid, *siblings]}
    if nearest := difflib.get_close_matches(word.lower(), by_word, n=1):
        return f"Did you mean {by_word[nearest[0]]!r}?"
    return suggest(word, (sibling.rpartition(".")[2] for sibling in siblings))
