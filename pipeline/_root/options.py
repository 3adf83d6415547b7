"""The base of every section of a job file, and of other keys that users write."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    # YAML reads a column or model named 2024 as a number.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,  # Most are bases, and building each slows every command.
    )
