"""The bodies of TF Serving's :predict, :classify and :regress, and of their replies."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import input_pb2

from recurra.errors import InputError, excerpt
from recurra.serving import messages, tensors
from recurra.serving.faults import StatusError
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.servable import Signature
from recurra.serving.tensors import Arrays, Spec, is_base64

Body = dict[str, Any]

_FEATURE_LISTS = {int: "int64", bool: "int64", float: "float", str: "bytes", dict: "bytes"}


def signature_name(body: Body) -> str:
    name = body.get("signature_name", "")
    if not isinstance(name, str):
        raise InputError("'signature_name' key must be a string value.")
    return name or DEFAULT_SIGNATURE


def is_in_rows(body: Body) -> bool:
    if "instances" not in body and "inputs" not in body:
        raise InputError("Missing 'inputs' or 'instances' key. Send exactly one of them.")
    if "instances" in body and "inputs" in body:
        raise InputError("Not formatted correctly: send exactly one of 'inputs' and 'instances'.")
    if "instances" in body and not (isinstance(body["instances"], list) and body["instances"]):
        raise InputError("'instances' must be a list with at least one instance.")
    return "instances" in body


def bare_if_single(outputs: Mapping[str, Any]) -> Any:
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs


def predict(signature: Signature, body: Body) -> Body:
    """For any SavedModel. It sees each tensor as sent, with no padding and no other's rows."""
    if not is_in_rows(body):
        outputs = _run(signature, _columns(body["inputs"], signature.inputs))
        return {"outputs": bare_if_single(outputs)}
    rows = _rows(body["instances"], signature.inputs)
    groups = defaultdict(list)
    for position, row in enumerate(rows):
        groups[tuple(array.shape for array in row.values())].append(position)
    if len(groups) == 1:
        return {"predictions": _run_rows(signature, rows)}
    _check_only_steps_differ(rows, signature.inputs)
    predictions: list[Any] = [None] * len(rows)
    for positions in groups.values():
        answers = _run_rows(signature, [rows[position] for position in positions])
        if len(answers) != len(positions):
            raise InputError("Rows of unequal length need a model that answers each row.")
        for position, answer in zip(positions, answers, strict=True):
            predictions[position] = answer
    return {"predictions": predictions}


def classify(signature: Signature, body: Body) -> Body:
    rows = messages.classify(signature, _examples(body)).classifications
    return {"results": [[[c.label, np.float32(c.score)] for c in row.classes] for row in rows]}


def regress(signature: Signature, body: Body) -> Body:
    rows = messages.regress(signature, _examples(body)).regressions
    return {"results": np.array([row.value for row in rows], np.float32)}


def _is_object(value: Any) -> bool:
    return isinstance(value, dict) and not is_base64(value)


def _named(given: Any, specs: Mapping[str, Spec]) -> Body:
    if _is_object(given):
        if missing := [name for name in specs if name not in given]:
            raise ValueError(f"Missing named input: {missing[0]}. The inputs are {list(specs)}.")
        return given
    if len(specs) != 1:
        raise ValueError(f"Expected an object with the inputs {list(specs)}.")
    return dict.fromkeys(specs, given)


def _columns(inputs: Any, specs: Mapping[str, Spec]) -> Arrays:
    try:
        given = _named(inputs, specs)
        return {name: tensors.from_json(given[name], spec.dtype) for name, spec in specs.items()}
    except ValueError as error:
        raise InputError(str(error)) from None


def _rows(instances: list[Any], specs: Mapping[str, Spec]) -> list[Arrays]:
    rows = []
    for position, instance in enumerate(instances):
        try:
            if _is_object(instance) != _is_object(instances[0]):
                raise ValueError("The instances must be all objects, or all values or lists.")
            given = _named(instance, specs)
            if extra := [name for name in given if name not in specs]:
                raise ValueError(f"The model has no input {excerpt(extra[0])}, only {list(specs)}.")
            rows.append({name: tensors.from_json(given[name], specs[name].dtype) for name in specs})
        except (ValueError, StatusError) as error:
            raise InputError(f"Failed to process element: {position}. {error}") from None
    return rows


def _check_only_steps_differ(rows: list[Arrays], specs: Mapping[str, Spec]) -> None:
    for name, spec in specs.items():
        open_axes = 1 if spec.shape[1:2] == (None,) else 0
        first = rows[0][name]
        for position, row in enumerate(rows):
            if (row[name].ndim, row[name].shape[open_axes:]) != (
                first.ndim,
                first.shape[open_axes:],
            ):
                raise InputError(
                    f"Failed to process element: {position}. Expecting {name} to have the shape "
                    f"{list(first.shape)}, but got {list(row[name].shape)}."
                )


def _run_rows(signature: Signature, rows: list[Arrays]) -> list[Any]:
    outputs = _run(signature, {name: np.stack([row[name] for row in rows]) for name in rows[0]})
    sizes = {output.shape[:1] for output in outputs.values()}
    if len(sizes) != 1 or () in sizes:
        raise InputError("The outputs share no first dimension to make rows of. Send 'inputs'.")
    answers = zip(*outputs.values(), strict=True)
    return [bare_if_single(dict(zip(outputs, answer, strict=True))) for answer in answers]


def _run(signature: Signature, feeds: Arrays) -> Arrays:
    outputs = signature.run(feeds)
    try:
        return {name: tensors.for_json(name, output) for name, output in outputs.items()}
    except ValueError as error:
        raise InputError(str(error)) from None


def _examples(body: Body) -> Any:
    if not isinstance(body.get("examples"), list) or not body["examples"]:
        raise InputError("'examples' must be a list with at least one object of features.")
    examples = [_example(features) for features in body["examples"]]
    context = _example(body.get("context", {}))
    return input_pb2.Input(example_list_with_context={"examples": examples, "context": context})


def _example(features: Any) -> tf.train.Example:
    if not isinstance(features, dict):
        raise InputError(f"An example must be an object of features, not {excerpt(features)}.")
    example = tf.train.Example()
    for name, given in features.items():
        values = given if isinstance(given, list) else [given]
        kinds = {_FEATURE_LISTS.get(type(value)) for value in values}
        feature = example.features.feature[name]
        try:
            if len(kinds) > 1 or None in kinds:
                raise ValueError("Expected a number, a string, or a flat list of one kind.")
            for kind in kinds:
                convert: Any = {"bytes": tensors.as_bytes, "int64": int}.get(str(kind), float)
                getattr(feature, f"{kind}_list").value.extend(map(convert, values))
        except ValueError as error:
            raise InputError(f"The feature {excerpt(name)} is wrong. {error}") from None
    return example
