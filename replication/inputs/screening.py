"""Columns that should not be covariates, found and named."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inputs.columns import is_text, mostly_matches, refuse_numbers_as_text
from replication.inputs.copies import copies_of
from replication.inputs.covariates import read_covariates

_IDENTIFIER_NAME = re.compile(
    r"(.*[\W_])?id|id[\W_].*|(hh|p|person|case)id|rownames|unnamed.*|index", re.IGNORECASE
)
_DATE = r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]?[A-Za-z]{3,9}[- ,]*\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})\b.*"
_FEWEST_IDENTIFIED = 20


class Screened(NamedTuple):
    covariates: pd.DataFrame  # the kept columns, as they were
    notes: list[str]


def screen(frame: pd.DataFrame, targets: dict[str, Floats], chosen: bool) -> Screened:
    """Leave out identifiers, dates, constants and copies of the `targets`, with a note on each.

    If the user has `chosen` these columns by name, numeric identifiers are kept and other such columns are errors.
    """
    kept, notes = [], []
    for name, column in frame.items():
        if column.nunique(dropna=False) == 1:
            notes.append(f"Column {name!r} is constant, so it was left out.")
            continue
        problem = _date_or_identifier(column) or (targets and _copy(column, targets))
        if not problem:
            kept.append(name)
        elif not chosen:
            notes.append(f"Column {name!r} {problem}, so it was left out.")
        elif "identifier" in problem and not is_text(column):
            kept.append(name)
            notes.append(f"Column {name!r} {problem}, but was used as asked.")
        else:
            raise ValueError(f"column {name!r} {problem}, so it cannot be a covariate")
    if not kept:
        raise ValueError(" ".join(["no column is left to be a covariate.", *notes]))
    return Screened(read_covariates(frame[kept], dense=True).table, notes)


def _date_or_identifier(column: pd.Series) -> str:
    observed = column.dropna()
    text = is_text(column)
    if pd.api.types.infer_dtype(column).startswith(("date", "time", "period")) or (
        text and mostly_matches(column, _DATE)
    ):
        return "holds dates (convert them to a number, such as the year, to use them)"
    distinct = observed.nunique()
    if _IDENTIFIER_NAME.fullmatch(str(column.name)) and distinct > 2:
        return "looks like an identifier"
    if text:
        refuse_numbers_as_text(column)
    if distinct < _FEWEST_IDENTIFIED:
        return ""
    if text or column.dtype.name == "category":
        return "looks like an identifier" if distinct > len(observed) / 2 else ""
    counts_rows = distinct == len(column) and (observed % 1 == 0).all()
    in_sequence = counts_rows and (observed.is_monotonic_increasing or np.ptp(observed) < 2 * distinct)
    return "looks like an identifier" if in_sequence else ""


def _copy(column: pd.Series, targets: dict[str, Floats]) -> str:
    covariates = read_covariates(column.to_frame())
    for role, target in targets.items():
        if copies_of(target, [numbers for _, numbers in covariates.possible_copies(target)]):
            return f"is a copy of the {role}"
    return ""
