"""Answers for each step of a recording over the limit of a request, from overlapping parts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from recurra.limits import MAX_STEPS
from recurra.serving.adapter import Row, Specs, name_inputs

_CONTEXT = 1000  # Read on each side of a part's own steps.
_OWN_STEPS = MAX_STEPS - 2 * _CONTEXT


def in_windows(
    run: Callable[[Sequence[Any]], list[Row]], instances: Sequence[Any], specs: Specs
) -> list[Row]:
    long = {
        position: row
        for position, instance in enumerate(instances)
        if _steps_in(row := _named(instance, specs)) > MAX_STEPS
    }
    short = iter(run([each for position, each in enumerate(instances) if position not in long]))
    return [_stitched(run, long[n]) if n in long else next(short) for n in range(len(instances))]


def _named(instance: Any, specs: Specs) -> Row:
    try:
        return name_inputs(instance, specs)
    except ValueError:
        return {}  # `run` says what is wrong with it.


def _steps_in(row: Row) -> int:
    values = row.get("values", [])
    return len(values) if isinstance(values, list) or np.ndim(values) else 0


def _stitched(run: Callable[[Sequence[Any]], list[Row]], row: Row) -> Row:
    values, parts = row["values"][: row.get("length")], []
    for start in range(0, max(1, len(values)), _OWN_STEPS):
        before = min(start, _CONTEXT)
        window = values[start - before : start + _OWN_STEPS + _CONTEXT]
        (answer,) = run([row | {"values": window, "length": len(window)}])
        del answer["length"]
        parts.append({name: steps[before:][:_OWN_STEPS] for name, steps in answer.items()})
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return joined | {"length": np.int32(len(values))}
