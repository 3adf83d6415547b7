"""An export, loaded as TF Serving loads it: as a graph, with none of our Python behind it."""

import atexit
import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  Registers the ops that TF Serving has built in.
from tensorflow.core.protobuf import config_pb2, error_codes_pb2

from recurra.errors import InputError, RecurraError, suggest
from recurra.serving import adapter
from recurra.serving.faults import StatusError, UnknownSignatureError
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.tensors import Arrays, Spec

# The graph loader is deprecated, which is nothing that a user can act on.
tf.get_logger().addFilter(lambda record: __file__ not in record.getMessage())

_sessions: weakref.WeakSet[tf.compat.v1.Session] = weakref.WeakSet()


@atexit.register
def _close_sessions() -> None:
    """Or their callables would print errors, on finding TensorFlow's modules gone."""
    for session in list(_sessions):
        session.close()


def spec_of(dtype: tf.DType, shape: tf.TensorShape) -> Spec:
    return Spec(np.dtype(dtype.as_numpy_dtype), tuple(shape.as_list() if shape.rank else ()))


def specs_of(tensors: Mapping[str, Any]) -> dict[str, Spec]:
    """Of a SignatureDef's inputs or outputs."""
    if composite := [name for name, tensor in tensors.items() if not tensor.name]:
        raise InputError(f"{composite[0]} is ragged or sparse. Only dense tensors can be served.")
    return {
        name: spec_of(tf.as_dtype(tensor.dtype), tf.TensorShape(tensor.tensor_shape))
        for name, tensor in sorted(tensors.items())
    }


def translated(error: tf.errors.OpError) -> RecurraError:
    if assertion := re.search(r"assertion failed: \[(.*)\]", error.message):
        return InputError(f"{assertion[1]}.")  # An export's own words, without the graph's.
    if isinstance(error, tf.errors.InvalidArgumentError):
        return InputError(error.message)
    return StatusError(error_codes_pb2.Code.Name(error.error_code), error.message)


class Signature:
    def __init__(self, session: tf.compat.v1.Session, definition: Any) -> None:
        self.session = session
        self.definition = definition

    @cached_property
    def inputs(self) -> dict[str, Spec]:
        return specs_of(self.definition.inputs)

    @cached_property
    def outputs(self) -> dict[str, Spec]:
        return specs_of(self.definition.outputs)

    def run(self, feeds: Arrays) -> Arrays:
        try:
            results = self._callable(*[feeds[name] for name in self.inputs])
        except tf.errors.OpError as error:
            raise translated(error) from None
        outputs = zip(self.outputs.items(), results, strict=True)
        return {name: np.asarray(result, spec.dtype) for (name, spec), result in outputs}

    def prepare(self) -> None:
        """Optimises the graph, which the first run would otherwise wait for."""
        _ = self._callable

    @cached_property
    def _callable(self) -> Callable[..., list[Any]]:
        # The public make_callable plans each run anew, and checks shapes as TF Serving does not.
        return self.session._make_callable_from_options(
            config_pb2.CallableOptions(
                feed=[self.definition.inputs[name].name for name in self.inputs],
                fetch=[self.definition.outputs[name].name for name in self.outputs],
            )
        )


class Servable:
    """`config` has the fields of a session's ConfigProto."""

    def __init__(self, path: Path, **config: Any) -> None:
        on_cpu = config_pb2.ConfigProto(device_count={"GPU": 0}, **config)  # GPUs are for jobs.
        session = tf.compat.v1.Session(graph=tf.Graph(), config=on_cpu)
        _sessions.add(session)
        with session.graph.as_default():
            meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], str(path))
        # Copies, as a part of the message would keep all of the graph's in memory.
        self.signatures = {
            name: Signature(session, type(definition).FromString(definition.SerializeToString()))
            for name, definition in sorted(meta_graph.signature_def.items())
        }

    def signature(self, name: str = DEFAULT_SIGNATURE) -> Signature:
        if name not in self.signatures or name.startswith("__saved_model"):
            raise UnknownSignatureError(
                f'Serving signature name: "{name[:200]}" not found in signature def. '
                + suggest(name[:200], (key for key in self.signatures if not key.startswith("__")))
            )
        return self.signatures[name]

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
        rows = adapter.checked_rows(instances, signature.inputs)
        return adapter.answer_rows(rows, signature.inputs, signature.run)
