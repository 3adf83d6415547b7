"""The processor cores that this process may use."""

import os

# For a process that leaves accelerators to jobs. TensorFlow reads these as it starts.
CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "-1", "TPU_LOAD_LIBRARY": "0"}


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
