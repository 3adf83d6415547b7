"""Targets with a vector for each step. A value that does not count is NaN."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from recurra.data import cells
from recurra.data.columns import StepColumns
from recurra.data.examples import Example
from recurra.data.table import Place, Table
from recurra.errors import InputError


def read_step_targets(
    table: Table,
    columns: StepColumns,
    parse: Callable[[Any], np.ndarray],
    lengths: Sequence[int | None],
) -> list[np.ndarray]:
    """[steps, channels] for each record, up to its length."""
    targets = cells.parse_channels(table, columns.target_names(), parse, lengths)
    if not columns.mask:
        return targets
    masks = cells.parse_channels(table, [columns.mask], parse, lengths)
    return [_masked(*record) for record in zip(targets, masks, table.places, strict=True)]


def target_of_each_row(table: Table, columns: StepColumns) -> np.ndarray:
    """[rows, channels], where a row is a step."""
    targets = cells.parse_numbers(table, columns.target_names(), columns.decimal)
    if not columns.mask:
        return targets
    mask = cells.parse_numbers(table, [columns.mask], columns.decimal)
    return _masked(targets, mask, table.places[np.argmax((mask != 0) & (mask != 1))])


def check_step_target(example: Example, channels: int) -> None:
    """One in which nothing counts takes the usual width."""
    place, target = example.place, example.target
    if len(target) != len(example.input):
        raise InputError(
            f"{place}: the input has {len(example.input):,} steps and the target "
            f"{len(target):,}. Give every step a target, with null where it does not count."
        )
    if np.isnan(target).all():
        target = example.target = np.full((len(target), channels), np.nan)
    if target.shape[1] != channels:
        raise InputError(
            f"{place}: each step's target has {target.shape[1]} values, and {channels} are "
            "expected. Give every target the same channels, as [steps][channels]."
        )
    if (np.abs(target) > cells.LARGEST).any():
        raise InputError(f"{place}: a target is infinite or beyond 3e38. Correct or mask it.")


def _masked(target: np.ndarray, mask: np.ndarray, place: Place) -> np.ndarray:
    if len(mask) != len(target) or mask.shape[1] not in (1, target.shape[1]):
        raise InputError(
            f"{place}: the target has shape {target.shape} and the mask {mask.shape}. Give the "
            "mask one value for each step, or one for each value of the target."
        )
    if not ((mask == 0) | (mask == 1)).all():
        raise InputError(
            f"{place}: the mask must hold only 1 or true for a step that counts, and 0 or false "
            "for one that does not."
        )
    return np.where(mask, target, np.nan)
