"""Each job that runs at once gets its own part of the machine."""

from typing import NamedTuple

from recurra.errors import InputError


class Share(NamedTuple):
    cores: list[int]
    gpus: list[str]

    def __str__(self) -> str:
        cores = f"cores {', '.join(map(str, self.cores))}"
        return f"{cores} and GPUs {', '.join(self.gpus)}" if self.gpus else cores


def shares_of(cores: list[int], gpus: list[str], jobs_at_once: int) -> list[Share]:
    """All of one size, as the number of threads decides how a job's sums are rounded."""
    if 0 < len(gpus) < jobs_at_once:
        raise InputError(
            f"--jobs {jobs_at_once} needs a GPU for each job, and this machine has {len(gpus)}. "
            "Lower it, or set CUDA_VISIBLE_DEVICES=-1 to train on the CPU."
        )

    def part(items: list, job: int) -> list:
        size = max(1, len(items) // jobs_at_once)
        return items[job * size % (len(items) or 1) :][:size]

    return [Share(part(cores, job), part(gpus, job)) for job in range(jobs_at_once)]
