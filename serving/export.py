"""Writes a SavedModel that takes raw input."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from recurra.serving.names import STAGE_SIGNATURES
from recurra.serving.servable import spec_of
from recurra.serving.tensors import Spec, blank
from recurra.serving.warm_up import write_warm_up

Named = dict[str, tf.Tensor]
Function = Callable[[Named], Named]


@dataclass(frozen=True)
class Stages:
    """A function in three parts, so that a server can compile the middle one.

    `encode` holds the checks, since XLA drops them, and gives `steps` and `mask`, among others.
    `core` has only numbers. Its answers ignore other rows, and steps that are masked out.
    """

    encode: Function
    core: Function
    finish: Function = dict

    def __call__(self, raw: Named) -> Named:
        return self.finish(self.core(self.encode(raw)))


class Endpoint(NamedTuple):
    """A signature: a function from named inputs to named outputs."""

    inputs: Mapping[str, tf.TensorSpec]
    function: Function

    @property
    def specs(self) -> dict[str, Spec]:
        return {name: spec_of(spec.dtype, spec.shape) for name, spec in self.inputs.items()}


def write_export(path: Path, endpoints: Mapping[str, Endpoint], resources: Iterable[Any]) -> None:
    """Variables are found from the endpoints. Lookup tables are not: list them in `resources`."""
    archive = keras.export.ExportArchive()
    for resource in resources:
        archive.track(resource)

    def add(name: str, inputs: Mapping[str, Any], function: Function) -> Any:
        specs = {key: tf.TensorSpec(each.shape, each.dtype, key) for key, each in inputs.items()}

        def checked(given: Named) -> Named:
            # TF Serving compares no request with the signature, and a wrong shape may broadcast.
            return function({key: tf.ensure_shape(given[key], specs[key].shape) for key in specs})

        return archive.add_endpoint(name, checked, input_signature=[specs])

    for name, (inputs, function) in endpoints.items():
        if isinstance(function, Stages):
            traced, stage_inputs = [], inputs
            for pattern, stage in zip(STAGE_SIGNATURES, vars(function).values(), strict=True):
                traced.append(add(pattern.format(name), stage_inputs, stage))
                stage_inputs = traced[-1].get_concrete_function().structured_outputs
            function = Stages(*traced)  # So that the export holds each graph once.
        add(name, inputs, function)
    archive.write_out(str(path), verbose=False)
    write_warm_up(path, {name: blank(endpoint.specs) for name, endpoint in endpoints.items()})
