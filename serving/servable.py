"""An export, loaded as TF Serving loads it: as a graph, with none of our Python behind it."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  Registers the ops that TF Serving has built in.

from recurra.errors import InputError, suggest
from recurra.serving import adapter
from recurra.serving.names import DEFAULT_SIGNATURE

# The graph loader is deprecated, which is nothing that a user can act on.
tf.get_logger().addFilter(lambda record: __file__ not in record.getMessage())


class Signature(NamedTuple):
    inputs: dict[str, adapter.Spec]
    outputs: list[str]
    run: Callable[..., list[np.ndarray]]


def spec_of(dtype: tf.DType, shape: tf.TensorShape) -> adapter.Spec:
    return adapter.Spec(np.dtype(dtype.as_numpy_dtype), tuple(shape.as_list()))


def _reason(error: tf.errors.OpError) -> str:
    """An export's own assertion, without the graph around it."""
    found = re.search(r"assertion failed: \[(.*)\]", error.message)
    return f"{found[1]}." if found else error.message


class Servable:
    def __init__(self, path: Path) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default():
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
        self._signatures = {
            name: self._bind(definition)
            for name, definition in meta_graph.signature_def.items()
            if not name.startswith("__")
        }

    def signature(self, name: str = DEFAULT_SIGNATURE) -> Signature:
        if name not in self._signatures:
            raise InputError(
                f'Serving signature name: "{name}" not found in signature def. '
                + suggest(name, self._signatures)
            )
        return self._signatures[name]

    def predict(
        self, instances: Sequence[Any], signature_name: str = DEFAULT_SIGNATURE
    ) -> list[dict[str, Any]]:
        """The outputs for each instance, as plain Python values."""
        return adapter.plain(self.run(instances, signature_name))

    def run(
        self, instances: Sequence[Any], signature_name: str = DEFAULT_SIGNATURE
    ) -> list[dict[str, Any]]:
        """The outputs for each instance, as arrays."""
        signature = self.signature(signature_name)

        def run(batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            try:
                results = signature.run(*(batch[name] for name in signature.inputs))
            except tf.errors.InvalidArgumentError as error:
                raise InputError(_reason(error)) from None
            return dict(zip(signature.outputs, results, strict=True))

        return adapter.answer_in_chunks(instances, signature.inputs, run)

    def _bind(self, definition: Any) -> Signature:
        inputs = dict(sorted(definition.inputs.items()))
        outputs = dict(sorted(definition.outputs.items()))
        run = self._session.make_callable(
            [tensor.name for tensor in outputs.values()],
            [tensor.name for tensor in inputs.values()],
        )
        specs = {
            name: spec_of(tf.as_dtype(tensor.dtype), tf.TensorShape(tensor.tensor_shape))
            for name, tensor in inputs.items()
        }
        return Signature(specs, list(outputs), run)
