"""What CSV and Excel share: a header under any title, and columns by name, position or range."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

from recurra.data.columns import Columns, plain_name
from recurra.data.table import MissingColumnError, Place, Records, find_columns
from recurra.errors import InputError

LINES_ABOVE_HEADER = 20
TOP_ROWS = 500  # Enough to see whether the first row is like the others.

_RANGE = ".."
_FEWEST_COUNTED = 5  # A record may well be 1, 2, 3.

Cells = Sequence[Any]


class Header(NamedTuple):
    names: list[str]
    rows_taken: int  # By it and any title. None are, where the file has no header.


def names_found(wanted: Sequence[str], row: Cells) -> int:
    return len(set(map(plain_name, _ends(wanted))) & set(map(plain_name, _texts(row))))


def find_header(top: Sequence[Cells], wanted: Sequence[str], options: Columns, file: str) -> Header:
    filled = [row for row in top if not _is_empty(row)]
    numbers = [str(n) for n in range(1, max(map(len, filled)) + 1)]
    found = [names_found(wanted, row) for row in top[: LINES_ABOVE_HEADER + 1]]
    has_header = options.header
    if all(end.isdecimal() for end in _ends(wanted)):
        if has_header is None:
            has_header = _is_header_of_numbers(filled, set(_ends(wanted)), file)
        found = [0]  # A number further down is a record's.
    if has_header is False:
        # Not the widest, so that a row with a stray separator is reported.
        return Header(numbers[: _usual_width(filled)], 0)
    index = found.index(max(found)) if any(found) else _first_full(top, filled)
    return Header(_texts(top[index]), index + 1)


def _is_header_of_numbers(rows: Sequence[Cells], wanted: set[str], file: str) -> bool:
    """Whether the job's numbers are names in the first row. A record can hold them by chance."""
    first = [cell.strip() for cell in _texts(rows[0]) if cell.strip()]
    if wanted <= set(first):
        if counts_up(first) or not wanted <= {str(n + 1) for n in range(len(rows[0]))}:
            return True
        has_fraction = any(_is_a_number(cell) and not cell.isdecimal() for cell in first)
        if has_fraction or len(set(first)) < len(first):
            return False
    elif starts_with_a_record(rows):
        return False
    raise InputError(
        f"The job names columns by position, and the first row of {file} may be a header or a "
        "record. Set data.header to true or false."
    )


def counts_up(row: Sequence[str], fewest: int = _FEWEST_COUNTED) -> bool:
    """Whether its numbers run 0, 1, 2 or the like, as those of a header do."""
    numbers = [cell.strip() for cell in row if _is_a_number(cell)]
    if len(numbers) < fewest or not (numbers[0].isdecimal() and len(numbers[0]) < 20):
        return False
    return all(n.lstrip("0") == str(int(numbers[0]) + k).lstrip("0") for k, n in enumerate(numbers))


def starts_with_a_record(rows: Sequence[Cells]) -> bool:
    """Whether the first row has a number, or a cell that recurs below it, as no header does."""
    first, *others = map(_texts, rows)
    return any(
        _is_a_number(cell) or any(row[n : n + 1] == [cell] for row in others if row != first)
        for n, cell in enumerate(first)
        if cell.strip()
    )


def records(
    rows: Iterator[tuple[Place, Cells]],
    header: Header,
    wanted: Sequence[str],
    place: Place,
    options: Columns,
) -> Records:
    """`rows` are those below the header, which stands at `place`."""
    names, width = header.names, len(header.names)
    picks = [_locate(column, names, place) for column in wanted]
    picks, left_out = _apart(picks, wanted, names, place, options.ignore or [])
    needed = 1 + max(each.start if isinstance(each, slice) else each for each in picks)
    has_ranges = any(isinstance(each, slice) for each in picks)
    # Files joined end to end repeat their header. With one column, that may be a record.
    repeated = list(map(plain_name, names)) if header.rows_taken and width > 1 else []
    starts = {"", *repeated, *(name.strip().casefold() for name in names if repeated)}
    longest = max(map(len, starts))
    is_open = any(column.endswith(_RANGE) for column in wanted)
    is_ragged = is_open and not header.rows_taken and not left_out
    for place, row in rows:
        start = str(row[0]).strip() if row else ""
        is_odd = len(start) <= longest and start.casefold() in starts  # Few need a closer look.
        if is_odd and (
            _repeats(repeated, row, place) or (_is_empty(row) and not len(row) == width == 1)
        ):
            continue
        if len(row) != width and (len(row) < needed or not (is_ragged or _is_empty(row[width:]))):
            raise InputError(
                f"{place}: the row has {len(row)} cells, and the "
                f"{'header has' if header.rows_taken else 'others have'} {width}. Give it one "
                "cell for each column, with quotes around any that holds the separator."
            )
        cells: list[Any] = [row[each] for each in picks]
        for pick, offset in left_out:
            del cells[pick][offset : offset + 1]
        yield place, list(map(_without_padding, cells)) if has_ranges else cells


def has_range(wanted: Sequence[str], names: Sequence[str]) -> bool:
    return any(_RANGE in column and column not in names for column in wanted)


def _repeats(header: list[str], row: Cells, place: Place) -> bool:
    if not header or len(row) < len(header) or plain_name(str(row[1])) not in header:
        return False
    spelt = [plain_name(cell) for cell in _texts(row[: len(header)])]
    if spelt != header and sorted(spelt) == sorted(header) and not any(map(_is_a_number, header)):
        raise InputError(
            f"{place}: the header comes again, in another order. Keep each table in its own file."
        )
    return spelt == header


def _apart(
    picks: list[int | slice],
    wanted: Sequence[str],
    names: list[str],
    place: Place,
    ignored: Sequence[str],
) -> tuple[list[int | slice], list[tuple[int, int]]]:
    """The picks, and the cells that open ranges leave to the others, as (pick, offset), last first.

    A column that was read twice could put the target in the input.
    """
    opens = {n: p.start for n, p in enumerate(picks) if isinstance(p, slice) and p.stop is None}
    spans = [range(p, p + 1) if isinstance(p, int) else range(len(names))[p] for p in picks]
    spans = [span[:1] if n in opens else span for n, span in enumerate(spans)]
    for (one, ours), (other, theirs) in combinations(zip(wanted, spans, strict=True), 2):
        shared = max(ours.start, theirs.start)
        is_shifted = (
            len(ours) == len(theirs) > 1 and ours != theirs
        )  # As the next step's target is.
        if shared < min(ours.stop, theirs.stop) and one != other and not is_shifted:
            raise InputError(
                f"{place}: {one!r} and {other!r} both take the column {names[shared]!r}. Change "
                "data.input, or the other key, so that each column is read once."
            )
    for name in ignored:
        with suppress(MissingColumnError):
            pick = _locate(name, names, place)
            spans.append(
                range(pick, pick + 1) if isinstance(pick, int) else range(len(names))[pick]
            )
    taken = sorted({column for span in spans for column in span}, reverse=True)
    picks, left_out = list(picks), []
    for n, start in opens.items():
        picks[n] = slice(start, min((s for s in opens.values() if s > start), default=None))
        left_out += [(n, column - start) for column in taken if column > start]
    return picks, left_out


def _locate(column: str, names: list[str], place: Place) -> int | slice:
    """A name comes before a position or a range that is spelt the same."""
    if plain_name(column) not in map(plain_name, names):
        first, is_range, last = map(str.strip, column.partition(_RANGE))
        if is_range and first:
            start = _position(first, names, place)
            stop = _position(last, names, place) + 1 if last else None
            if stop is not None and start >= stop:
                raise InputError(f"{place}: {last!r} comes before {first!r}. Swap them.")
            return slice(start, stop)
    return _position(column, names, place)


def _position(column: str, names: list[str], place: Place) -> int:
    if column.isdecimal() and column not in map(plain_name, names):
        if len(column) > 9 or not 1 <= int(column) <= len(names):
            message = f"{place}: there is no column {column}. They are 1 to {len(names)}."
            raise MissingColumnError(message, names)
        return int(column) - 1
    return find_columns([column], names, place)[0]


def _ends(wanted: Sequence[str]) -> list[str]:
    return [end.strip() for column in wanted for end in column.split(_RANGE) if end.strip()]


def _first_full(top: Sequence[Cells], filled: Sequence[Cells]) -> int:
    """A title is shorter than the rows, or as a spreadsheet saves it, mostly empty."""
    width = _usual_width(filled)
    for index, row in enumerate(top[: LINES_ABOVE_HEADER + 1]):
        is_filled = [bool(cell.strip()) for cell in _texts(row)]
        # pandas leaves the name of its index blank.
        if len(row) >= width and (2 * sum(is_filled) > width or is_filled == [False, True]):
            return index
    return top.index(filled[0])


def _usual_width(rows: Sequence[Cells]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _texts(row: Cells) -> list[str]:
    return list(map(str, row))


def _is_empty(row: Cells) -> bool:
    return not (row and str(row[0]).strip()) and not "".join(_texts(row)).strip()


def _is_a_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(".", "", 1).replace(",", "", 1).isdecimal()


def _without_padding(cell: Any) -> Any:
    """A range's short rows end in empty cells."""
    while isinstance(cell, list) and cell and (cell[-1] is None or _is_empty(cell[-1:])):
        cell.pop()
    return cell
