"""How `recurra up` and `recurra worker` run jobs."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    data_folders: list[str] | None = field(default_factory=list)  # None for the service's own.
    jobs_at_once: int = 1
    max_minutes: float | None = None
    max_memory_gb: float | None = None
