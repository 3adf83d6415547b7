"""The `.ts` format of aeon and sktime: `@` headers, then a case a line, `1,2,3:4,5,6:label`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import Columns
from recurra.data.table import MissingColumnError, Place, Records, filled_lines, pick
from recurra.errors import InputError, excerpt

SUFFIXES = (".ts",)
INPUT = ["values"]
TARGET = "label"

Lines = Iterator[tuple[Place, str]]


def read(path: Path, wanted: Sequence[str], options: Columns) -> Records:
    lines = (pair for pair in filled_lines(path, options.encoding) if pair[1][0] not in "#%")
    header = _read_header(lines)
    labelled = _is_on(header, "classlabel") or _is_on(header, "targetlabel")
    declared = {label.casefold() for label in header.get("classlabel", [])[1:]}
    for place, line in lines:
        if _is_on(header, "timestamps"):
            raise InputError(f"{place}: time stamps are not read. Save the values alone.")
        if TARGET in wanted and not labelled:
            message = f"{path.name} has no labels: its header lacks '@classLabel true'."
            raise MissingColumnError(message, INPUT)
        channels = line.split(":")
        label = channels.pop().strip() if labelled else ""
        if not channels or (declared and label.casefold() not in declared):
            raise InputError(
                f"{place}: the case ends in {excerpt(label)}, which is not a label listed by "
                "@classLabel. End it with a colon and one of those."
            )
        yield place, pick(wanted, {"values": _steps(channels, place), TARGET: label}, place)


def _read_header(lines: Lines) -> dict[str, list[str]]:
    header: dict[str, list[str]] = {}
    for place, line in lines:
        if not line.startswith("@"):
            raise InputError(f"{place}: expected a header. Put a line '@data' above the cases.")
        key, *values = line.split()
        if key.lower() == "@data":
            break
        header[key[1:].lower()] = values
    return header


def _is_on(header: dict[str, list[str]], key: str) -> bool:
    return [value.lower() for value in header.get(key, [])[:1]] == ["true"]


def _steps(channels: list[str], place: Place) -> list[Any]:
    try:
        values = [
            [float(value) for value in channel.replace("?", "nan").split(",")]
            for channel in channels
        ]
    except ValueError as error:
        raise InputError(f"{place}: {error}. Write numbers, with ? for a missing one.") from None
    if len(lengths := sorted({len(channel) for channel in values})) > 1:
        raise InputError(
            f"{place}: the channels have from {lengths[0]} to {lengths[-1]} values. Give them "
            "equally many, with ? for a missing one."
        )
    return list(zip(*values, strict=True))
