"""A version as the server holds it: loaded, warm, and compiled where it is one of ours."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import tensorflow as tf

from recurra.errors import InputError
from recurra.limits import MAX_GRAPH_SECONDS
from recurra.serving import adapter
from recurra.serving.adapter import Row
from recurra.serving.compiled import Compiled
from recurra.serving.listing import Version
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.repository import find_manifest
from recurra.serving.servable import Servable
from recurra.serving.tensors import Arrays
from recurra.serving.warm_up import blank, replay_warm_up

# Our ops are too small to be worth handing to other threads. Requests run side by side instead.
_IN_CALLERS_THREAD = {"inter_op_parallelism_threads": -1, "intra_op_parallelism_threads": 1}


class Model:
    """Only of our own exports is it known that rows are independent, and may be merged."""

    def __init__(self, version: Version, path: Path) -> None:
        self.version = version
        self.manifest = find_manifest(path)
        self.is_ours = bool(self.manifest)
        limited = {"operation_timeout_in_ms": 1000 * MAX_GRAPH_SECONDS}
        self.servable = Servable(path, **(_IN_CALLERS_THREAD if self.is_ours else limited))
        self.compiled = Compiled.of(self.servable, DEFAULT_SIGNATURE) if self.is_ours else None
        replay_warm_up(path, self.servable)
        if default := self.servable.signatures.get(DEFAULT_SIGNATURE):
            # As in TF Serving, a signature that cannot run fails only its own requests.
            with suppress(tf.errors.OpError, InputError):
                default.prepare()
            if self.compiled:
                self.compiled.warm_up(blank(default.inputs))

    def takes_rows(self, signature_name: str) -> bool:
        """Whether the adapter knows this signature. A stage of one takes tensors as they are."""
        return self.is_ours and not signature_name.startswith("__")

    def answer_rows(self, signature_name: str, rows: Sequence[Row]) -> list[Row]:
        signature = self.servable.signature(signature_name)
        run: Callable[[Arrays], Arrays] = signature.run
        if self.compiled and signature_name == DEFAULT_SIGNATURE:
            run = self.compiled.run
        return adapter.answer_rows(rows, signature.inputs, run)
