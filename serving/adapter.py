"""From rows as people send them to the dense tensors of one of our signatures, and back.

TF Serving needs numeric rows padded to one length, with their `length`. Here they may be ragged.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral, Real
from types import NoneType
from typing import Any

import numpy as np

from recurra.errors import InputError, excerpt
from recurra.limits import MAX_CHARACTERS, MAX_ROWS, MAX_STEPS, TEXT_OR_TOKENS, TOKEN_END
from recurra.serving import media, timestamps
from recurra.serving.names import PLAYING, SAMPLING, SEARCHING
from recurra.serving.tensors import Arrays, Spec, as_bytes, elements, is_base64, is_file

# Rows of similar length run together, so that one long row does not pad all the others.
_MAX_STEPS_IN_CHUNK = 32_768
_MOST_ROWS_ANSWERED = 512  # At once. Each may have a score for every token, in several beams.
_FILLED_IN = ("length", "state")

Row = dict[str, Any]
Specs = Mapping[str, Spec]


def listed(instances: Any) -> list[Any]:
    if isinstance(instances, str | bytes | Mapping):
        raise InputError("predict takes a list of instances. Put this one in a list.")
    if hasattr(instances, "columns"):  # A data frame iterates over its columns' names.
        raise InputError('predict takes a list. Give one column, or frame.to_dict("records").')
    return list(instances)


def checked_rows(instances: Sequence[Any], specs: Specs) -> list[Row]:
    rows = []
    for position, instance in enumerate(instances):
        try:
            rows.append(_checked_row(instance, specs))
        except ValueError as error:
            raise InputError(f"Failed to process element: {position}. {error}") from None
    return rows


def answer_rows(rows: Sequence[Row], specs: Specs, run: Callable[[Arrays], Arrays]) -> list[Row]:
    """Each row's share of the outputs of `run`, without their padding."""
    answers: list[Row] = [{} for _ in rows]
    for positions, batch in chunks(rows, specs, most_rows=_MOST_ROWS_ANSWERED):
        outputs = run(batch)
        for name, output in outputs.items():
            sizes = outputs.get(_sized_by(name, outputs, output.ndim - 1))
            for row, position in enumerate(positions):
                value = output[row] if sizes is None else output[row][: sizes[row]]
                is_text = output.dtype.kind == "O" and not is_file(name)
                answers[position][name] = _decoded(value) if is_text else value
    return answers


def padded_as_sent(answers: list[Row], instances: Sequence[Any]) -> list[Row]:
    """Where stock TF Serving would take the request, its answers keep their steps of padding."""
    if not all(isinstance(each, dict) and {"values", "length"} <= set(each) for each in instances):
        return answers
    sent = {len(instance["values"]) for instance in instances}
    if len(sent) != 1:
        return answers
    steps = sent.pop()
    return [
        {
            k: padded([v], steps)[0] if _sized_by(k, a, np.ndim(v)) == "length" else v
            for k, v in a.items()
        }
        for a in answers
    ]


def padded(sequences: Sequence[np.ndarray], steps: int) -> np.ndarray:
    """As one batch, each cut or filled with zeros or "" to `steps`."""
    shape, dtype = (len(sequences), steps, *sequences[0].shape[1:]), sequences[0].dtype
    batch = np.full(shape, "", dtype) if dtype.kind == "O" else np.zeros(shape, dtype)
    for row, sequence in zip(batch, sequences, strict=True):
        row[: len(sequence)] = sequence[:steps]
    return batch


def as_column(values: Sequence[Any]) -> Any:
    """One output of all rows, padded to the longest, and to one step at least."""
    return padded(values, max(1, *map(len, values))) if np.ndim(values[0]) else values


def plain(answers: Sequence[Row]) -> list[Row]:
    """With Python's lists and numbers for NumPy's."""
    return [
        {k: v if isinstance(v, str | bytes) else v.tolist() for k, v in a.items()} for a in answers
    ]


def chunks(
    rows: Sequence[Row],
    specs: Specs,
    most_steps: int = _MAX_STEPS_IN_CHUNK,
    most_rows: int | None = None,
) -> Iterator[tuple[list[int], Arrays]]:
    """Positions in `rows`, with those rows as a batch."""
    with_steps = [name for name, spec in specs.items() if spec.dtype.kind == "O" or spec.shape[1:]]
    medium = media.media_input(specs)
    lengths = (
        [media.steps_in(name, row[name]) if name == medium else len(row[name]) for row in rows]
        for name in with_steps
    )
    sizes = list(map(sum, zip([1] * len(rows), *lengths, strict=True)))
    chunk: list[int] = []
    for position in sorted(range(len(rows)), key=sizes.__getitem__):
        if len(chunk) == most_rows or (chunk and (len(chunk) + 1) * sizes[position] > most_steps):
            yield chunk, _stack([rows[member] for member in chunk], specs)
            chunk = []
        chunk.append(position)
    if chunk:
        yield chunk, _stack([rows[member] for member in chunk], specs)


def name_inputs(given: Any, specs: Specs) -> Row:
    """Names a bare value, which will do where only one input is required."""
    usual = _usual_options(specs)
    required = [
        name
        for name, spec in specs.items()
        if name not in usual and (name not in _FILLED_IN or spec.dtype.kind == "O")
        if name not in timestamps.optional_inputs(specs)
    ]
    if not isinstance(given, Mapping) or is_base64(given):
        if len(required) > 1:
            raise ValueError(f"Expected an object with the inputs {required}.")
        return {required[0]: given}
    if missing := [name for name in required if name not in given]:
        raise ValueError(f"Missing the inputs {missing}; got {excerpt(list(given))}.")
    return dict(given)


def instances_of(inputs: Any, specs: Specs) -> list[Row]:
    """The rows of inputs that come as columns."""
    try:
        columns = {k: v for k, v in name_inputs(inputs, specs).items() if k in specs}
    except ValueError as error:
        raise InputError(str(error)) from None
    sizes = {
        len(column) if isinstance(column, list) or getattr(column, "shape", None) else None
        for column in columns.values()
    }
    if len(sizes) > 1 or None in sizes:
        raise InputError(f"Each of the inputs {list(columns)} must be a list, all equally long.")
    check_row_count(max(filter(None, sizes), default=0))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def check_row_count(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"The request has {count:,} rows; the limit is {MAX_ROWS:,}.")


def _usual_options(specs: Specs) -> Mapping[str, float]:
    if SAMPLING.keys() <= specs.keys():
        return SAMPLING | {"max_tokens": 1} if "state" in specs else SAMPLING
    if PLAYING.keys() <= specs.keys():
        return PLAYING | {"max_steps": 1} if "state" in specs else PLAYING
    return SEARCHING if SEARCHING.keys() <= specs.keys() else {}


def _sized_by(name: str, outputs: Mapping[str, Any], rank_of_row: int) -> str:
    """What tells an output from its padding: `span_count` for `span_texts`, or `length`."""
    names = (f"{name.partition('_')[0]}_count", "length") if rank_of_row and name != "state" else ()
    return next((each for each in names if each in outputs), "")


def _decoded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.array(list(map(_decoded, value)), object)
    return value.decode() if isinstance(value, bytes) else value


def _checked_row(instance: Any, specs: Specs) -> Row:
    given = {**_usual_options(specs), **name_inputs(instance, specs)}
    if isinstance(tokens := given.get(TEXT_OR_TOKENS), list | tuple | np.ndarray):
        end = TOKEN_END.encode()
        given[TEXT_OR_TOKENS] = b"".join(_text(each).replace(end, b" ") + end for each in tokens)
    if "state" in specs and specs["state"].dtype.kind != "O" and given.get("state") is None:
        given["state"] = [0]
    if unknown := [name for name in given if name not in specs]:
        raise ValueError(
            f"The model has no input {excerpt(unknown[0])} in this signature, only {list(specs)}."
        )
    medium = media.media_input(specs)
    row = media.read(given, medium, specs[medium]) if medium else {}
    row |= {k: _value(k, v, specs[k]) for k, v in timestamps.read(given, specs) if k not in row}
    if "values" in specs and "length" in specs and specs["values"].dtype.kind != "O":
        steps = len(row["values"])
        length = int(row.setdefault("length", np.array(steps)))
        if not 0 <= length <= steps:
            raise ValueError(f"length is {length}, but values has {steps} steps.")
        row = timestamps.blank(specs, steps) | row
        for name in (n for n in row if specs[n].shape[1:2] == (None,) and n != "state"):
            if len(row[name]) != steps:
                raise ValueError(f"{name} has {len(row[name]):,} steps, and values {steps:,}.")
            row[name] = row[name][:length]
        if steps > MAX_STEPS:
            raise ValueError(f"The sequence has {steps:,} steps; the limit is {MAX_STEPS:,}.")
        if np.isinf(row["values"]).any():
            raise ValueError(
                "A value is infinite or beyond 3e38. Send NaN or null if it is missing."
            )
    return row


def _value(name: str, value: Any, spec: Spec) -> Any:
    if spec.dtype.kind != "O":
        return _numbers(name, value, spec)
    if not spec.shape[1:]:
        return _text(value)
    is_listed = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    if not is_listed or spec.shape[1] not in (None, len(value)):
        count = spec.shape[1] or "each step's"
        raise ValueError(f"Expected {name} to be a list of {count} strings, got {excerpt(value)}.")
    return np.array(
        [b"" if each is None or each != each else _text(each) for each in value], object
    )


def _text(value: Any) -> bytes:
    text = value if isinstance(value, bytes) else as_bytes(value)
    if len(text) > MAX_CHARACTERS and (size := len(text.decode(errors="replace"))) > MAX_CHARACTERS:
        raise ValueError(f"The text has {size:,} characters; the limit is {MAX_CHARACTERS:,}.")
    return text


def _numbers(name: str, value: Any, spec: Spec) -> np.ndarray:
    shape = spec.shape[1:]
    array = _as_array(value, spec.dtype)
    if array is not None and len(shape) == 2 and array.ndim == 1:
        array = array.reshape(-1, shape[1] or 1) if shape[1] == 1 or not array.size else None
    if (
        array is None
        or array.ndim != len(shape)
        or any(wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
    ):
        sizes = ", ".join(str(size or ("steps" if len(shape) > 1 else "size")) for size in shape)
        expected = f"numbers of shape [{sizes}]" if shape else f"one {spec.dtype} number"
        raise ValueError(f"Expected {name} to be {expected}, got {excerpt(value)}.")
    return array


def _as_array(value: Any, dtype: np.dtype) -> np.ndarray | None:
    """None unless it is all numbers, or null for a missing reading. Integers stay wide."""
    is_whole = dtype.kind == "i"
    allowed = Integral if is_whole else (Real, np.bool_, NoneType)
    try:
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            array, types = value, {value.dtype.type}
        else:
            array, types = elements(value)
        if not all(issubclass(each, allowed) for each in types) or (is_whole and bool in types):
            return None
        with np.errstate(over="ignore"):
            return array.astype(np.int64 if is_whole else dtype, copy=False)
    except (ValueError, OverflowError):
        return None


def _stack(rows: Sequence[Row], specs: Specs) -> Arrays:
    batch = {}
    for name, spec in specs.items():
        values = [row[name] for row in rows]
        has_steps = len(spec.shape) > 1
        stacked = padded(values, max(map(len, values))) if has_steps else values
        batch[name] = np.asarray(stacked, spec.dtype)
    return batch
