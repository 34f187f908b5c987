"""Columns that should not be covariates, found by their values and named."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inputs.columns import (
    NUMBERS,
    TEXT,
    as_doubles,
    as_numbers,
    is_category,
    is_text,
    kind_of,
    plain,
    refuse_numbers_as_text,
)
from replication.inputs.copies import copies_of
from replication.inputs.covariates import read_covariates
from replication.inputs.files.cells import IN_SECONDS
from replication.inputs.missing_codes import describe_codes, suspected_codes
from replication.inputs.ordered_text import in_its_order
from replication.inputs.recodings import SortedTarget
from replication.wording import printable

_FEWEST_IDENTIFIED = 20
_MOST_LISTED = 50


class Screened(NamedTuple):
    covariates: pd.DataFrame
    notes: list[str]
    overview: list[str]
    """The covariates used, and then the notes on those left out."""


class _Problem(NamedTuple):
    description: str
    overruled: bool  # by a user who names the column


def usable_columns(
    frame: pd.DataFrame,
    targets: dict[str, Floats],
    chosen: bool,
    rows: Any = slice(None),
    required: bool = True,
    dense: bool = False,
) -> Screened:
    """Leave out identifiers, constants and recodings of the `targets`, with a note on each.

    If the user has `chosen` these columns by name, identifiers in text and outright copies are errors, and other
    doubtful columns are kept. The result, like the targets, has only the given `rows`. With `dense`, it must lie
    within the size limits of the methods that need a dense matrix.
    """
    sorted_targets = {role: SortedTarget(values) for role, values in targets.items()}
    kept, left_out, remarks = {}, [], []
    for name, given in frame.items():
        column = plain(given)[rows]
        column = in_its_order(column) if is_text(column) else column
        if column.nunique(dropna=False) == 1:
            state = "empty" if column.hasnans else "constant"
            left_out.append(f"Column {name!r} is {state}, so it was left out.")
            continue
        numbers, ordered = _as_numbers(column)
        problem = _identifier(given if ordered else column, ordered) or _recoding(
            numbers, ordered, sorted_targets
        )
        if problem and not chosen:
            left_out.append(f"Column {name!r} {problem.description}, so it was left out.")
            continue
        if problem and not problem.overruled:
            raise ValueError(f"column {name!r} {problem.description}, so it cannot be a covariate")
        kept[name] = column
        if is_text(plain(given)) and column.dtype.kind == "f":
            remarks.append(IN_SECONDS.format(name))
        if remark := f"{problem.description}, but was used as asked" if problem else _remark(column, numbers):
            remarks.append(f"Column {name!r} {remark}.")
    if required and not kept:
        raise ValueError(" ".join(["no column is left to be a covariate.", *left_out]))
    table = pd.DataFrame(kept, frame.index[rows], copy=False)
    if dense and kept:
        read_covariates(table, dense=True)
    return Screened(table, left_out + remarks, [describe_covariates(list(kept)), *left_out])


def describe_covariates(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return f"Covariates used: {', '.join(map(printable, names[:_MOST_LISTED])) or 'none'}{more}."


def _as_numbers(column: pd.Series) -> tuple[Floats, bool]:
    """A number for each value, and whether their order means anything."""
    kind = kind_of(column)
    if not is_category(column) and kind != TEXT:
        return as_doubles(as_numbers(column, kind)), True
    if not is_category(column):
        refuse_numbers_as_text(column)
        column = column.astype("str").astype("category")
    return np.where(column.isna(), np.nan, column.cat.codes), bool(column.cat.ordered)


def _identifier(column: pd.Series, ordered: bool) -> _Problem | None:
    """Text that few rows share, or whole numbers that count the rows, in any order."""
    if ordered:
        identifies = (
            _is_whole(column)
            and float(column.max()) - float(column.min()) < 2 * len(column)
            and column.is_unique
        )
    else:
        identifies = column.nunique() >= column.count() / 2
    enough = identifies and column.nunique() >= _FEWEST_IDENTIFIED
    return _Problem("looks like an identifier", overruled=ordered) if enough else None


def _is_whole(column: pd.Series) -> bool:
    if is_category(column) or column.hasnans or kind_of(column) != NUMBERS:
        return False
    numbers = as_doubles(as_numbers(column, NUMBERS))
    return bool(np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all())


def _recoding(numbers: Floats, ordered: bool, targets: dict[str, SortedTarget]) -> _Problem | None:
    for role, target in targets.items():
        if (ordered or np.nanmax(numbers) == 1) and copies_of(target.values, [numbers]):
            return _Problem(f"is a copy of the {role}", overruled=False)
        if target.is_recoded_as(numbers, ordered):
            return _Problem(f"is a function of the {role}", overruled=True)
    return None


def _remark(column: pd.Series, numbers: Floats) -> str:
    """What the values suggest and cannot prove."""
    if is_category(column) or kind_of(column) != NUMBERS:
        return ""
    if codes := suspected_codes(numbers, {}):
        return describe_codes(printable(str(column.name)), codes, {})
    if not _is_whole(column) or not column.is_monotonic_increasing:
        return ""
    counts = column.value_counts()
    if len(counts) >= _FEWEST_IDENTIFIED and counts.max() <= min(2 * counts.median(), len(counts)):
        return "rises down the table, as the ids of rows or units do. If it is one, exclude it"
    return ""
