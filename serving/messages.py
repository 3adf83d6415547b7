"""TF Serving's protocol buffers, run on a signature. gRPC, REST and warm-up all come here."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import classification_pb2, inference_pb2, regression_pb2

from recurra.errors import InputError, excerpt
from recurra.limits import MAX_REQUEST_BYTES, MAX_VALUES
from recurra.serving.faults import StatusError
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.servable import Servable, Signature
from recurra.serving.tensors import Arrays

_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "object": "string_val",
} | dict.fromkeys(["int8", "int16", "int32", "uint8", "uint16"], "int_val")


def signature_name(model_spec: Any) -> str:
    return model_spec.signature_name or DEFAULT_SIGNATURE


def size_when_read(request: Any) -> int:
    """A few bytes can name any shape, as a tensor's last value is repeated to fill it."""
    size = 0
    for name, tensor in request.inputs.items():
        shape = [dimension.size for dimension in tensor.tensor_shape.dim]
        if tensor.tensor_shape.unknown_rank or min(shape, default=0) < 0:
            raise InputError(f"tensor parsing error: {excerpt(name)} has an unknown size.")
        count = math.prod(each or 1 for each in shape)
        repeated = max(0, count - len(tensor.string_val)) * sum(map(len, tensor.string_val[-1:]))
        if count > max(MAX_VALUES, len(tensor.tensor_content)) or repeated > MAX_REQUEST_BYTES:
            raise InputError(
                f"{excerpt(name)} is over the limit of {MAX_VALUES:,} values or "
                f"{MAX_REQUEST_BYTES >> 20} MiB."
            )
        size += len(tensor.tensor_content) or tensor.ByteSize() + 8 * count + repeated
    return size


def feeds_of(request: Any, signature: Signature) -> Arrays:
    """A PredictRequest's inputs, with the signature's defaults for those that it omits."""
    given = {**signature.definition.defaults, **request.inputs}
    if set(given) != set(signature.inputs):
        raise InputError(
            f"The inputs {excerpt(sorted(request.inputs))} do not match those of the signature, "
            f"{list(signature.inputs)}."
        )
    return {name: _array(name, given[name], signature) for name in given}


def wanted_outputs(request: Any, signature: Signature) -> list[str]:
    names = list(request.output_filter)
    if unknown := [name for name in names if name not in signature.outputs]:
        raise InputError(
            f"output tensor alias not found in signature: {excerpt(unknown[0])}. "
            f"The outputs are {list(signature.outputs)}."
        )
    if len(set(names)) < len(names):
        raise InputError(f"duplicate output tensor alias in {excerpt(names)}")
    return names or list(signature.outputs)


def fill(tensor: Any, array: np.ndarray) -> None:
    """Into the typed field, which clients of TF Serving read by name."""
    tensor.dtype = tf.as_dtype(array.dtype).as_datatype_enum
    tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
    flat = array.ravel()
    if array.dtype.kind == "c":
        field = "scomplex_val" if array.dtype == np.complex64 else "dcomplex_val"
        flat = flat.view(flat.real.dtype)
    elif array.dtype.name in _FIELDS:
        field = _FIELDS[array.dtype.name]
    else:
        field, flat = "half_val", flat.view(np.uint16)
    getattr(tensor, field).extend(flat.tolist())


def classify(signature: Signature, given: Any) -> Any:
    if not signature.outputs or set(signature.outputs) - {"classes", "scores"}:
        raise InputError("To classify, a signature needs the outputs 'classes', 'scores' or both.")
    count, outputs = _run_on_examples(signature, given)
    shapes = {output.shape for output in outputs.values()}
    shape = shapes.pop()
    labels = outputs.get("classes", np.full(shape, b"", object))
    scores = outputs.get("scores", np.zeros(shape, np.float32))
    if shapes or shape[:-1] != (count,) or (labels.dtype, scores.dtype) != (object, np.float32):
        raise InputError("Expected string classes and float scores, of shape [examples, classes].")
    result = classification_pb2.ClassificationResult()
    for row in zip(labels, scores.tolist(), strict=True):
        classes = result.classifications.add().classes
        for label, score in zip(*row, strict=True):
            classes.add(label=label.decode(errors="replace"), score=score)
    return result


def regress(signature: Signature, given: Any) -> Any:
    if list(signature.outputs) != ["outputs"]:
        raise InputError("To regress, a signature needs the single output 'outputs'.")
    count, outputs = _run_on_examples(signature, given)
    values = outputs["outputs"]
    if values.shape not in ((count,), (count, 1)) or values.dtype != np.float32:
        raise InputError("Expected float outputs, of shape [examples] or [examples, 1].")
    return regression_pb2.RegressionResult(regressions=[{"value": v} for v in values.flat])


def infer_all(servable: Servable, request: Any) -> Any:
    """The MultiInferenceResponse, whose results still lack the model's version."""
    names = [signature_name(task.model_spec) for task in request.tasks]
    if len({task.model_spec.name for task in request.tasks}) > 1:
        raise InputError("All ModelSpecs in a MultiInferenceRequest must access the same model.")
    if len(set(names)) < len(names):
        raise InputError(f"Duplicate evaluation of a signature in {excerpt(names)}")
    response = inference_pb2.MultiInferenceResponse()
    for task, name in zip(request.tasks, names, strict=True):
        result = response.results.add(model_spec={"signature_name": name})
        if task.method_name == tf.saved_model.CLASSIFY_METHOD_NAME:
            result.classification_result.CopyFrom(classify(servable.signature(name), request.input))
        elif task.method_name == tf.saved_model.REGRESS_METHOD_NAME:
            result.regression_result.CopyFrom(regress(servable.signature(name), request.input))
        else:
            method = excerpt(task.method_name)
            raise StatusError("UNIMPLEMENTED", f"Unsupported signature method_name: {method}")
    return response


def _run_on_examples(signature: Signature, given: Any) -> tuple[int, Mapping[str, np.ndarray]]:
    if list(signature.inputs) != ["inputs"]:
        raise InputError("To take examples, a signature needs the single input 'inputs'.")
    examples = given.example_list.examples or given.example_list_with_context.examples
    if not examples:
        raise InputError("Input is empty.")
    context = given.example_list_with_context.context.SerializeToString()
    if len(context) * len(examples) > MAX_REQUEST_BYTES:
        raise InputError(f"A context for each example is over {MAX_REQUEST_BYTES >> 20} MiB.")
    # Messages that are joined are merged.
    serialised = [context + example.SerializeToString() for example in examples]
    return len(examples), signature.run({"inputs": np.array(serialised, object)})


def _array(name: str, tensor: Any, signature: Signature) -> np.ndarray:
    expected = signature.definition.inputs[name].dtype
    if tensor.dtype != expected:
        raise InputError(f"Expects the input {name} to be {tf.as_dtype(expected).name}.")
    try:
        return tf.make_ndarray(tensor)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"tensor parsing error: {name}: {error}") from None
