"""One of our signatures with its numeric core compiled by XLA, in the server and not the export.

A plain loop spends most of each step on starting small ops. Compiled, one row alone costs about as
little as a row of a batch does. So only single rows are compiled, which leaves a dozen shapes.
"""

import logging
import math
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Self

import numpy as np
import tensorflow as tf

from recurra.serving.adapter import padded
from recurra.serving.names import STAGE_SIGNATURES
from recurra.serving.servable import Servable, Signature
from recurra.serving.tensors import Arrays

_FEWEST_STEPS = 16
_TIMED_ROWS = _TIMED_STEPS = 32
_TOLERANCE = 1e-4

_compiler = ThreadPoolExecutor(1, "compiler")


class Compiled:
    """The plain graph answers until a row's shape has been compiled, so no request waits."""

    def __init__(self, encode: Signature, core: Signature, finish: Signature) -> None:
        self._encode, self._core, self._finish = encode, core, finish
        self._fast_core = _launched_by_xla(core)
        self._asked_for: set[int] = set()
        self.ready: set[int] = set()  # The numbers of steps that are compiled.
        self.most_rows = math.inf

    @classmethod
    def of(cls, servable: Servable, signature_name: str) -> Self | None:
        names = [pattern.format(signature_name) for pattern in STAGE_SIGNATURES]
        if not set(names) <= set(servable.signatures):
            return None
        return cls(*(servable.signatures[name] for name in names))

    def run(self, feeds: Arrays) -> Arrays:
        encoded = self._encode.run(feeds)
        return self._finish.run(encoded | self._run_core(encoded))

    def warm_up(self, feeds: Arrays) -> None:
        """Compiles nothing, which is left for the lengths that requests have."""
        encoded = self._encode.run(feeds)
        self._finish.run(encoded | self._core.run(encoded))

    def _run_core(self, batch: Arrays) -> Arrays:
        mask = batch["mask"]
        if len(mask) > self.most_rows:
            return self._core.run(batch)
        lengths = (mask * np.arange(1, mask.shape[1] + 1)).max(axis=1).tolist()
        # Padding costs little, as the loop ends at the last step that is not masked.
        sizes = [max(_FEWEST_STEPS, 1 << (length - 1).bit_length()) for length in lengths]
        if not self.ready.issuperset(sizes):
            for steps in set(sizes) - self._asked_for:
                self._asked_for.add(steps)
                _compiler.submit(self._compile, self._row(batch, sizes.index(steps), steps))
            return self._core.run(batch)
        rows = [self._fast_core.run(self._row(batch, *each)) for each in enumerate(sizes)]
        return {
            name: padded([row[name][0] for row in rows], mask.shape[1])
            if spec.shape[1:2] == (None,)
            else np.concatenate([row[name] for row in rows])
            for name, spec in self._core.outputs.items()
        }

    def _row(self, batch: Arrays, index: int, steps: int) -> Arrays:
        row = {name: column[index : index + 1] for name, column in batch.items()}
        return row | {name: padded([batch[name][index]], steps) for name in ("steps", "mask")}

    def _compile(self, row: Arrays) -> None:
        steps = row["mask"].shape[1]
        try:
            fast, plain = self._fast_core.run(row), self._core.run(row)
            for name in plain:
                np.testing.assert_allclose(fast[name], plain[name], _TOLERANCE, _TOLERANCE)
            self.most_rows = self._break_even_rows
        except Exception:  # Whatever XLA does wrong, the plain graph still answers.
            logging.exception("Rows of up to %d steps stay uncompiled", steps)
        else:
            self.ready.add(steps)

    @cached_property
    def _break_even_rows(self) -> float:
        """A wide model does better on a plain batch, which reads its weights once for all rows."""
        row = {
            name: np.ones([1, *(size or _TIMED_STEPS for size in shape[1:])], dtype)
            for name, (dtype, shape) in self._core.inputs.items()
        }
        batch = {name: column.repeat(_TIMED_ROWS, axis=0) for name, column in row.items()}
        fast, lone = _seconds(self._fast_core, row), _seconds(self._core, row)
        further = (_seconds(self._core, batch) - lone) / (_TIMED_ROWS - 1)
        return math.inf if fast <= further else (lone - further) / (fast - further)


def _seconds(signature: Signature, feeds: Arrays) -> float:
    """The least of several, as the first compiles, and a busy server stretches others."""
    return min(timeit.repeat(lambda: signature.run(feeds), "gc.enable()", number=1, repeat=6))


def _launched_by_xla(core: Signature) -> Signature:
    """The same function on the same variables.

    Marking its call as one to compile would not do: the optimiser first lowers its loops to ops
    that XLA lacks, unless XlaLaunch is the caller.
    """
    graph = core.session.graph
    definition = type(core.definition)()
    definition.CopyFrom(core.definition)
    (call,) = {graph.get_tensor_by_name(output.name).op for output in definition.outputs.values()}
    arguments = [each.dtype for each in call.inputs if each.dtype != tf.resource]
    results = [each.dtype for each in call.outputs]
    attributes = {
        "function": call.node_def.attr["f"],
        "Tconstants": _types([]),
        "Targs": _types(arguments),
        "Nresources": tf.compat.v1.AttrValue(i=len(call.inputs) - len(arguments)),
        "Tresults": _types(results),
    }
    with graph.as_default():
        launch = graph.create_op("XlaLaunch", list(call.inputs), results, attrs=attributes)
    for output in definition.outputs.values():
        output.name = launch.outputs[graph.get_tensor_by_name(output.name).value_index].name
    core.session._extend_graph()
    return Signature(core.session, definition)


def _types(dtypes: list[tf.DType]) -> Any:
    return tf.compat.v1.AttrValue(list={"type": [dtype.as_datatype_enum for dtype in dtypes]})
