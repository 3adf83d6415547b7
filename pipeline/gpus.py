"""The GPUs that this process may use, found without TensorFlow, which would take their memory."""

import os
import shutil
import subprocess

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


def usable_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if (named := os.environ.get(VISIBLE_GPUS)) is not None:
        gpus = [gpu.strip() for gpu in named.split(",")]
        return [gpu for gpu in gpus if gpu.isdigit() or gpu.startswith(("GPU-", "MIG-"))]
    if not (tool := shutil.which("nvidia-smi")):
        return []
    # By UUID, as CUDA numbers them in another order.
    query = [tool, "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout.split()
    return [gpu for gpu in listed if gpu.startswith("GPU-")]
