"""For a section that changes a key of its base, so that the key's meaning is written once."""

from typing import Any

from pydantic import BaseModel, Field

# In a description, it leads the account of a default that depends on the data.
DEFAULT = " Default: "


def inherited(
    base: type[BaseModel], name: str, rule: str = "", *, default: Any = ..., note: str = ""
) -> Any:
    """The key with its meaning and bounds, but with another `default`, or `rule` for finding it."""
    key = base.model_fields[name]
    meaning, _, usual_rule = (key.description or "").partition(DEFAULT)
    if default is ...:
        default, rule = key.default, rule or usual_rule
    description = f"{meaning} {note}".strip() + (DEFAULT + rule if rule else "")
    field = Field(default, description=description)
    field.metadata = list(key.metadata)
    return field
