"""The machines that train one model together, as TF_CONFIG names them."""

import os
from typing import Annotated, Literal, Self

from pydantic import BaseModel, StringConstraints, ValidationError, model_validator

from recurra.errors import InputError

VARIABLE = "TF_CONFIG"

_Role = Literal["chief", "worker"]
_Address = Annotated[str, StringConstraints(pattern=r"^[^\s/]+:\d{1,5}$")]
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class _Task(BaseModel):
    type: _Role
    index: int


class Cluster(BaseModel):
    cluster: dict[_Role, list[_Address]]
    task: _Task

    @classmethod
    def current(cls) -> "Cluster | None":
        """None for a process that works alone."""
        if (text := os.environ.get(VARIABLE, "").strip()) in ("", "{}"):
            return None
        try:
            cluster = cls.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, [VARIABLE, *problem["loc"]])).removesuffix(".[key]")
            reason = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"{place}: {reason}. Write it as {_EXAMPLE}.") from None
        return cluster if len(cluster.addresses) > 1 else None

    @property
    def addresses(self) -> list[str]:
        """The chief's comes first."""
        return [*self.cluster.get("chief", []), *self.cluster.get("worker", [])]

    @property
    def address(self) -> str:
        return self.cluster[self.task.type][self.task.index]

    @property
    def is_chief(self) -> bool:
        return self.address == self.addresses[0]

    @model_validator(mode="after")
    def _has_a_place_for_each(self) -> Self:
        if not 0 <= self.task.index < len(self.cluster.get(self.task.type, [])):
            raise ValueError(f"the cluster has no {self.task.type} {self.task.index}")
        if len(self.cluster.get("chief", [])) > 1:
            raise ValueError("the cluster has several chiefs")
        if len(set(self.addresses)) < len(self.addresses):
            raise ValueError("an address is in the cluster twice")
        return self
