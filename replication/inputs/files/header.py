"""Which of the first rows of a text file or a sheet names the columns, and where the data start."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from replication.inputs.files.numbers import MISSING_AMONG_NUMBERS

SAMPLED_ROWS = 100
_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
_STARTS_AS_NUMBER = re.compile(r"[\s$€£¥<>=+−.-]*\d")
_MOST_HEADER_ROWS = 3

Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    names: list[str]
    written: list[str | None]  # None where the header has no field
    first_data_row: int
    notes: list[str]


def find_header(written: Rows) -> Header:
    """A title may stand above the names, and group names, questions or units in the rows next to them."""
    rows = [[cell.strip() for cell in row] for row in written]
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise ValueError("it is empty")
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    width = max(widths, key=lambda candidate: (widths[candidate], candidate))
    # Blank fields beyond the table's width come from separators at the end of a line.
    rows = [row if any(row[width:]) else row[:width] for row in rows]
    full = [place for place, row in enumerate(rows) if len(row) == width and filled[place]]
    widest = max(filled[place] for place in full)
    first = next(place for place in full if filled[place] > widest / 2)
    below = [place for place in full if place > first]
    numeric = [column for column in range(width) if _mostly_numbers([rows[place][column] for place in below])]

    if _mostly_numbers([rows[first][column] for column in numeric]):
        return _header_above(first, written, rows, filled)

    block = [first]
    for place in below[: _MOST_HEADER_ROWS - 1]:
        if not _is_heading([rows[place][column] for column in numeric]):
            break
        block.append(place)
    chosen = max(block, key=lambda place: len(set(rows[place]) - {""}))
    return _checked(written[chosen][:width], chosen, block[-1] + 1, filled)


def _header_above(first: int, written: Rows, rows: Rows, filled: list[int]) -> Header:
    """The header is short or mostly blank, since the first row that fills the table's width holds numbers."""
    above = [place for place in range(first) if filled[place] and not _mostly_numbers(rows[place])]
    if not above:
        raise ValueError(f"row {first + 1} holds numbers and not column names. The table needs a header")
    place, width = above[-1], len(rows[first])
    names = written[place]
    if filled[place] == len(names) == width - 1:
        # R writes no name above its row names, and some programs end only the data rows with a separator.
        fields = [None, *names] if any(any(row[width - 1 :]) for row in rows[first:]) else [*names, None]
        return _checked(fields, place, place + 1, filled)
    if len(names) < width or any(rows[place][width:]) or filled[place] == 1:
        raise ValueError(
            f"row {first + 1} has {width} fields, but row {place + 1} above it names {filled[place]}. The table "
            "needs a header with a name for each column, in quotes if it holds the separator"
        )
    return _checked(names[:width], place, place + 1, filled)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    observed = [cell for cell in cells if cell.lower() not in MISSING_AMONG_NUMBERS]
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in observed) > len(observed) / 2


def _is_heading(cells: list[str]) -> bool:
    """Whether a row has words, and no number, above the columns of numbers."""
    observed = [cell for cell in cells if cell.lower() not in MISSING_AMONG_NUMBERS]
    return len(observed) > 1 and not any(map(_STARTS_AS_NUMBER.match, observed))


def _checked(fields: Sequence[str | None], place: int, first_data_row: int, filled: list[int]) -> Header:
    names = [(field or "").strip() for field in fields]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"the header, row {place + 1}, has more than one column named {repeated[0]!r}")
    notes = (
        [f"The header is in row {place + 1}; the text above it was skipped."] if any(filled[:place]) else []
    )
    notes += [
        f"Row {row + 1} has words where numbers belong, so it was skipped as part of the header."
        for row in range(place + 1, first_data_row)
        if filled[row]
    ]
    names = [name or unnamed(number) for number, name in enumerate(names)]
    return Header(names, list(fields), first_data_row, notes)


def unnamed(place: int) -> str:
    return f"unnamed {place + 1}"


def row_names(frame: pd.DataFrame) -> str | None:
    """The first column, if it has no name and a label of its own for each row, as R and pandas write it."""
    if unnamed(0) not in frame:
        return None
    labels = frame[unnamed(0)].dropna().astype("str").str.removesuffix(".0")
    labels = labels[labels != ""]
    names_rows = len(labels) > len(frame) / 2 and labels.is_unique
    return unnamed(0) if names_rows and not labels.str.fullmatch(r"-?\d*[.,]\d+").any() else None
