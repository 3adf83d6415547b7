"""What two models must share for one to stand in for the other."""

from dataclasses import dataclass

from recurra.data.columns import plain_name
from recurra.data.splits import Splits
from recurra.pipeline.job import Job


@dataclass(frozen=True)
class Interface:
    task: str
    texts: list[str]  # Their names, if there are several. A lone one is sent without its name.
    channels: int | None
    target_channels: int | None

    @classmethod
    def of(cls, job: Job, splits: Splits) -> "Interface":
        example, names = splits.train[0], splits.columns.input or []
        is_text = splits.columns.kind == "text"
        return cls(
            job.task,
            list(map(plain_name, names)) if is_text and len(names) > 1 else [],
            None if is_text else example.input.shape[1],
            None if example.label is not None else example.target.shape[1],
        )

    def __str__(self) -> str:
        source = f"the texts {', '.join(self.texts)}" if self.texts else "one text"
        source = f"{self.channels}-channel numbers" if self.channels else source
        target = f" into {self.target_channels}-channel targets" if self.target_channels else ""
        return f"{self.task} {source}{target}"
