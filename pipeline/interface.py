"""What two models must share for one to stand in for the other."""

from dataclasses import dataclass

import numpy as np

from recurra.data.columns import plain_name
from recurra.data.splits import Splits
from recurra.media import SUFFIXES as MEDIA
from recurra.pipeline.job import Job


@dataclass(frozen=True)
class Interface:
    task: str
    inputs: list[str]  # The columns, if there are several. A lone one is sent without its name.
    channels: int | None
    targets: list[str]
    target_channels: int | None
    static: dict[str, str]  # Whether each is a number or a category, in order.
    medium: str | None = None  # The kind of input, unless it is text or numbers.
    target_medium: str | None = None

    @classmethod
    def of(cls, job: Job, splits: Splits) -> "Interface":
        example, columns = splits.train[0], splits.columns
        return cls(
            job.task,
            _if_several(columns.input or []),
            example.channels,
            _if_several(columns.target_names()),
            np.shape(example.target)[-1] if columns.target_form in ("numbers", "amounts") else None,
            {
                plain_name(n): "category" if columns.is_category(n) else "number"
                for n in columns.static or []
            },
            columns.kind if columns.kind in MEDIA else None,
            "sound" if columns.target_form == "sound" else None,
        )

    def fits(self, other: "Interface") -> bool:
        """Texts are sent by name. Channels go by position, so they may be renamed but not moved."""
        return (
            (self.task, self.channels, self.target_channels)
            == (other.task, other.channels, other.target_channels)
            and (self.medium, self.target_medium) == (other.medium, other.target_medium)
            and list(self.static.items()) == list(other.static.items())
            and (self.inputs == other.inputs or self.channels is not None)
            and _keep_their_places(self.inputs, other.inputs)
            and _keep_their_places(self.targets, other.targets)
        )

    def __str__(self) -> str:
        text = "the texts" if self.inputs else "one text"
        source = f"{self.channels}-channel numbers" if self.channels else text
        target = f" into {self.target_channels}-channel targets" if self.target_channels else ""
        if self.medium:
            source = self.medium + f" of height {self.channels}" * (self.medium == "video")
        target += f" into {self.target_medium}" if self.target_medium else ""
        static = "".join(f", with the {kind} {name}" for name, kind in self.static.items())
        return f"{self.task} {source}{_listed(self.inputs)}{static}{target}{_listed(self.targets)}"


def _if_several(columns: list[str]) -> list[str]:
    return list(map(plain_name, columns)) if len(columns) > 1 else []


def _keep_their_places(names: list[str], others: list[str]) -> bool:
    return all(others.index(name) == place for place, name in enumerate(names) if name in others)


def _listed(names: list[str]) -> str:
    return f" ({', '.join(names)})" if names else ""
