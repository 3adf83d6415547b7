"""Shows, before an export is published, that stock TF Serving can run it and gets our answers."""

import json
import os
import subprocess
import sys
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from recurra.cores import CPU_ONLY
from recurra.errors import RecurraError
from recurra.serving.adapter import answer_rows, checked_rows, plain
from recurra.serving.export import Endpoint
from recurra.serving.media import as_samples
from recurra.serving.names import SAMPLES_SIGNATURE
from recurra.serving.servable import Servable

# TF Serving has XLA switched off, no cuDNN kernels on a CPU, and no Python.
_UNSERVABLE = ("Xla*", "CudnnRNN*", "*PyFunc*")
_TOLERANCE = 1e-4


@contextmanager
def checking_export(
    path: Path, endpoints: Mapping[str, Endpoint], instances: Sequence[Any]
) -> Iterator[None]:
    """Raises unless a fresh CPU-only process answers `instances` as `endpoints` do here.

    That process takes seconds to start, so it runs while the block does.
    """
    if found := unservable_ops(path):
        raise RecurraError(f"The export holds ops that TF Serving cannot run: {', '.join(found)}.")
    request = {"signatures": list(endpoints), "instances": instances}
    # Other threads would round sums otherwise, and a recurrence can magnify that without bound.
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    with subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.fresh_process", str(path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | CPU_ONLY | {"TF_NUM_INTRAOP_THREADS": str(threads)},
        text=True,
    ) as process:
        try:
            yield
            here = Unexported(endpoints)
            expected = {name: answers_of(here, instances, name) for name in endpoints}
            output, log = process.communicate(json.dumps(request, default=_for_json))
        finally:
            process.kill()
    if process.returncode:
        raise RecurraError(f"The export fails in a fresh process:\n{log[-2000:]}")
    for signature, served in json.loads(output).items():
        differing = [
            next((name for name in wanted if not _agree(got[name], wanted[name])), None)
            for got, wanted in zip(served, expected[signature], strict=True)
        ]
        wrong = list(filter(None, differing))
        if len(wrong) > (len(served) // 4 if endpoints[signature].has_close_calls else 0):
            raise RecurraError(
                f"The export's {wrong[0]!r} in {signature} is not the trained model's."
            )


def unservable_ops(path: Path) -> list[str]:
    saved_model = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
    found = set()
    for meta_graph in saved_model.meta_graphs:
        functions = meta_graph.graph_def.library.function
        nodes = [*meta_graph.graph_def.node, *chain(*(f.node_def for f in functions))]
        found |= {n.op for n in nodes if any(fnmatchcase(n.op, name) for name in _UNSERVABLE)}
        if any(holder.attr["_XlaMustCompile"].b for holder in [*nodes, *functions]):
            found.add("_XlaMustCompile")
    return sorted(found)


class Unexported:
    """Endpoints that answer in this process, as their export would."""

    def __init__(self, endpoints: Mapping[str, Endpoint]) -> None:
        self._specs = {name: endpoint.specs for name, endpoint in endpoints.items()}
        self._functions = {
            name: tf.function(each.function, input_signature=[each.inputs], autograph=False)
            for name, each in endpoints.items()
        }

    def run(self, instances: Sequence[Any], signature_name: str) -> list[dict[str, Any]]:
        function, specs = self._functions[signature_name], self._specs[signature_name]
        return answer_rows(
            checked_rows(instances, specs),
            specs,
            lambda batch: {name: output.numpy() for name, output in function(batch).items()},
        )


def answers_of(model: Servable | Unexported, instances: Sequence[Any], signature: str) -> list[Any]:
    """A file stands as its size, since rounding changes its bytes."""
    if signature == SAMPLES_SIGNATURE:
        instances = list(map(as_samples, instances))
    rows = plain(model.run(instances, signature))
    return [{k: len(v) if isinstance(v, bytes) else v for k, v in row.items()} for row in rows]


def _for_json(value: bytes | np.ndarray) -> Any:
    return {"b64": b64encode(value).decode()} if isinstance(value, bytes) else value.tolist()


def _agree(got: Any, wanted: Any) -> bool:
    if np.asarray(wanted).dtype.kind == "f" and np.shape(got) == np.shape(wanted):
        # An answer in the data's units is rounded by the size of its largest number.
        size = np.abs(wanted).max(initial=1)
        return np.allclose(got, wanted, atol=_TOLERANCE * size)  # False for NaN.
    return got == wanted
