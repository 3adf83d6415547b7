"""Tensors to and from JSON, by TF Serving's rules. It needs no TensorFlow."""

import base64
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson

from recurra.errors import InputError, excerpt
from recurra.serving.faults import StatusError

Arrays = dict[str, np.ndarray]

_JSON_TYPES: dict[str, set[type]] = {
    "f": {float, int},
    "i": {int},
    "u": {int},
    "b": {bool},
    "O": {str, dict},
}
_WITHOUT_JSON = ("float16", "bfloat16", "uint16", "complex64", "complex128")
# The one float32 whose shortest digits, read as a double and then rounded, give its neighbour.
_MISREAD = b"7.038531e-26"


class Spec(NamedTuple):
    dtype: np.dtype
    shape: tuple[int | None, ...]  # Empty too where the rank is unknown.


def is_file(output_name: str) -> bool:
    """TF Serving's JSON has such an output in base64."""
    return output_name.endswith("_bytes")


def files_wrapped(outputs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _wrapped(v) if isinstance(v, bytes) else v for name, v in outputs.items()}


def is_base64(value: Any) -> bool:
    return isinstance(value, Mapping) and len(value) == 1 and isinstance(value.get("b64"), str)


def as_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="replace")
    if is_base64(value):
        digits = "".join(value["b64"].split()).rstrip("=")  # Line breaks and padding are optional.
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    raise ValueError(f"Expected a string, got {excerpt(value)}.")


def elements(value: Any) -> tuple[np.ndarray, set[type]]:
    """Nested lists as an array of objects, so that NumPy converts nothing, and their types."""
    array = np.array(value, object)
    types = set(map(type, array.ravel().tolist()))
    if list in types:
        raise ValueError("The lists of a tensor must be equally long and equally deep.")
    return array, types


def from_json(value: Any, dtype: np.dtype) -> np.ndarray:
    """Its shape is the JSON's alone. Raises ValueError for an element of another type."""
    if dtype.name in _WITHOUT_JSON or dtype.kind not in _JSON_TYPES:
        raise StatusError("UNIMPLEMENTED", f"JSON cannot hold an input of type {dtype.name}.")
    array, types = elements(value)
    if wrong := types - _JSON_TYPES[dtype.kind]:
        found = next(element for element in array.flat if type(element) in wrong)
        expected = "string" if dtype.kind == "O" else dtype.name
        raise ValueError(f"JSON Value: {excerpt(found)} is not of expected type: {expected}")
    if dtype.kind == "O":
        return np.array([as_bytes(each) for each in array.flat], object).reshape(array.shape)
    if dtype.kind in "iu" and array.size:
        bounds = np.iinfo(dtype if dtype.itemsize >= 4 else np.dtype(np.int32))
        if array.min() < bounds.min or array.max() > bounds.max:
            raise ValueError(f"A value is out of the range of the expected type: {dtype.name}")
        array = array.astype(bounds.dtype)
    try:
        with np.errstate(over="ignore"):
            return array.astype(dtype)
    except OverflowError:
        raise ValueError("A number is too big to be stored in a double.") from None


def for_json(name: str, output: np.ndarray) -> np.ndarray:
    if output.dtype.name in _WITHOUT_JSON:
        raise ValueError(f"JSON cannot hold the output {name}, of type {output.dtype.name}.")
    if output.dtype.kind == "O" and is_file(name):
        return np.array(list(map(_wrapped, output.flat)), object).reshape(output.shape)
    return output


def as_lists(array: np.ndarray) -> Any:
    return json.loads(dumps(array))


def dumps(content: Any, is_request: bool = False) -> bytes:
    """With arrays as lists, and floats in the fewest digits that read back as they were."""
    try:
        text = orjson.dumps(content, _for_orjson, orjson.OPT_SERIALIZE_NUMPY)
        if b"null" not in text and _MISREAD not in text:
            return text
    except orjson.JSONEncodeError:
        pass
    # orjson writes null for NaN and refuses bytes that are not UTF-8. TF Serving sends both bare.
    default = _for_request if is_request else _for_json
    return json.dumps(content, default=default, ensure_ascii=False).encode(errors="surrogateescape")


def _for_orjson(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim
    return value.copy() if is_numeric else _for_json(value)  # It takes only contiguous arrays.


def _for_request(value: Any) -> Any:
    return _wrapped(value) if isinstance(value, bytes) else _for_json(value)


def _for_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if not hasattr(value, "__array__"):
        raise InputError(f"{excerpt(value)} is not text, a number, a list or an array.")
    array = np.asarray(value)
    if array.dtype == np.float32:
        digits = array.astype(str).astype(np.float64)
        return np.where(digits.astype(np.float32) == array, digits, array).tolist()
    return array.tolist()


def _wrapped(value: bytes) -> dict[str, str]:
    return {"b64": base64.b64encode(value).decode()}
