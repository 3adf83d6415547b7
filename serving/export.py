"""Writes a SavedModel that takes raw input."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keras
import tensorflow as tf


class Endpoint(NamedTuple):
    """A signature: a function from named inputs to named outputs."""

    inputs: Mapping[str, tf.TensorSpec]
    function: Callable[[dict[str, tf.Tensor]], dict[str, tf.Tensor]]


def write_export(path: Path, endpoints: Mapping[str, Endpoint], resources: Iterable[Any]) -> None:
    """Variables are found from the endpoints. Lookup tables are not: list them in `resources`."""
    archive = keras.export.ExportArchive()
    for resource in resources:
        archive.track(resource)
    for signature_name, (inputs, function) in endpoints.items():
        specs = {name: tf.TensorSpec.from_spec(spec, name) for name, spec in inputs.items()}
        archive.add_endpoint(signature_name, function, input_signature=[specs])
    archive.write_out(str(path), verbose=False)
