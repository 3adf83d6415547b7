"""The times of a series' steps: from dates as people write them to what a signature takes."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from recurra.errors import excerpt
from recurra.serving.tensors import Spec


def optional_inputs(specs: Mapping[str, Spec]) -> list[str]:
    is_a_series = "time" in specs and len(specs["time"].shape) == 2
    return [name for name in ("time", "utc_offset") if is_a_series and name in specs]


def blank(specs: Mapping[str, Spec], steps: int) -> dict[str, np.ndarray]:
    shapes = {"time": (steps,), "utc_offset": ()}
    return {name: np.full(shapes[name], np.nan) for name in optional_inputs(specs)}


def read(given: dict[str, Any], specs: Mapping[str, Spec]) -> Iterable[tuple[str, Any]]:
    """The inputs, with any dates as epoch seconds and as the latest one's offset."""
    times: Any = given.get("time")
    is_listed = isinstance(times, list | tuple) or getattr(times, "ndim", 0) == 1
    if "utc_offset" not in optional_inputs(specs) or not is_listed:
        return given.items()
    times = list(times)
    if not times or not isinstance(times[0], str | bytes | date | np.datetime64):
        return given.items()
    moments = list(map(_moment, times))
    if len({moment.tzinfo is None for moment in moments}) > 1:
        raise ValueError("Some of the times have a zone and some have none. Write them all alike.")
    seconds = np.array([m.replace(tzinfo=m.tzinfo or UTC).timestamp() for m in moments])
    if (offset := moments[seconds.argmax()].utcoffset()) is not None:
        return ({"utc_offset": offset.total_seconds()} | given | {"time": seconds}).items()
    if isinstance(stated := given.get("utc_offset"), int | float) and stated == stated:
        seconds -= stated
    return (given | {"time": seconds}).items()


def _moment(time: Any) -> datetime:
    text = time.decode(errors="replace") if isinstance(time, bytes) else str(time)
    rest = "-01-01"[len(text) - 4 :] if re.fullmatch(r"\d{4}(-\d\d)?", text) else ""
    try:
        return datetime.fromisoformat(text + rest)
    except ValueError:
        raise ValueError(
            f"{excerpt(time)} is not a time. Write it like 2024-01-31 or 2024-01-31T13:45+01:00."
        ) from None
