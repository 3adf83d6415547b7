"""Writes a SavedModel that takes raw input."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from recurra.serving.names import STAGE_SIGNATURES
from recurra.serving.servable import spec_of
from recurra.serving.tensors import Spec
from recurra.serving.warm_up import blank, write_warm_up

Named = dict[str, tf.Tensor]
Function = Callable[[Named], Named]


@dataclass(frozen=True)
class Stages:
    """A function in three parts, so that a server can compile the middle one.

    `encode` holds the checks, since XLA drops them, and gives `steps` and `mask`, among others.
    `core` has only numbers. Its answers ignore other rows, and steps that are masked out.
    `finish` gets what the core gives, and those outputs of `encode` that go `around_core`. Without
    a core, it gets them all.
    """

    encode: Function
    core: Function | None
    finish: Function = dict
    around_core: Sequence[str] = ()

    def __call__(self, raw: Named) -> Named:
        encoded = self.encode(raw)
        if not self.core:
            return self.finish(encoded)
        return self.finish(self.core(self.for_core(encoded)) | self.kept(encoded))

    def for_core(self, encoded: Named) -> Named:
        return {k: v for k, v in encoded.items() if k == "mask" or k not in self.around_core}

    def kept(self, encoded: Named) -> Named:
        return {name: encoded[name] for name in self.around_core}


class Endpoint(NamedTuple):
    """A signature: a function from named inputs to named outputs."""

    inputs: Mapping[str, tf.TensorSpec]
    function: Function
    has_close_calls: bool = False  # Whether rounding can turn an answer into quite another.

    @property
    def specs(self) -> dict[str, Spec]:
        return {name: spec_of(spec.dtype, spec.shape) for name, spec in self.inputs.items()}


def option_specs(options: Mapping[str, float]) -> dict[str, tf.TensorSpec]:
    return {
        name: tf.TensorSpec([None], tf.int64 if isinstance(usual, int) else tf.float32)
        for name, usual in options.items()
    }


def usual_options(options: Mapping[str, float], rows: tf.Tensor) -> Named:
    specs = option_specs(options)
    return {k: tf.fill([rows], tf.constant(usual, specs[k].dtype)) for k, usual in options.items()}


def checked(value: tf.Tensor, is_valid: tf.Tensor, rules: str) -> tf.Tensor:
    """The value, once all is valid. Otherwise the request fails, with `rules` as its error."""
    with tf.control_dependencies([tf.Assert(tf.reduce_all(is_valid), [rules])]):
        return tf.identity(value)


def write_export(path: Path, endpoints: Mapping[str, Endpoint], resources: Iterable[Any]) -> None:
    """Variables are found from the endpoints. Lookup tables are not: list them in `resources`."""
    archive = keras.export.ExportArchive()
    for resource in resources:
        archive.track(resource)

    def add(name: str, inputs: Mapping[str, Any], function: Function) -> Any:
        specs = {key: tf.TensorSpec(each.shape, each.dtype, key) for key, each in inputs.items()}

        def in_shape(given: Named) -> Named:
            # TF Serving compares no request with the signature, and a wrong shape may broadcast.
            return function({key: tf.ensure_shape(given[key], specs[key].shape) for key in specs})

        return archive.add_endpoint(name, in_shape, input_signature=[specs])

    def add_stages(name: str, inputs: Mapping[str, Any], stages: Stages) -> Stages:
        names = [pattern.format(name) for pattern in STAGE_SIGNATURES]
        encode, core = add(names[0], inputs, stages.encode), None
        given = encode.get_concrete_function().structured_outputs
        if stages.core:
            core = add(names[1], stages.for_core(given), stages.core)
            given = core.get_concrete_function().structured_outputs | stages.kept(given)
        return Stages(encode, core, add(names[2], given, stages.finish), stages.around_core)

    for name, (inputs, function, _) in endpoints.items():
        if isinstance(function, Stages):
            function = add_stages(name, inputs, function)  # So that each graph is held once.
        add(name, inputs, function)
    archive.write_out(str(path), verbose=False)
    write_warm_up(path, {name: blank(endpoint.specs) for name, endpoint in endpoints.items()})
