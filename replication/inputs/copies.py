"""Covariates that are the outcome or the treatment in disguise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replication.arrays import Floats, Indices
from replication.inputs.columns import as_doubles

_GLANCED_ROWS = 64
_FEWEST_ROWS = 10
_COPY_CORRELATION = 0.9995


def copies_of(target: Floats, columns: Sequence[NDArray[Any]]) -> list[int]:
    """The places of the columns that order their observed rows as the target does, or in reverse, up to rounding."""
    return [
        place
        for place in _suspects(target, columns)
        if _is_copy(as_doubles(columns[place][: len(target)]), target)
    ]


def _suspects(target: Floats, columns: Sequence[NDArray[Any]]) -> Indices:
    """A few rows, spread over the target's range, clear nearly every column."""
    levels, rows = np.unique(target, return_index=True)
    if len(levels) < _GLANCED_ROWS:
        return np.arange(len(columns))
    rows = rows[np.linspace(0, len(levels) - 1, _GLANCED_ROWS).astype(int)]
    seen = np.array([as_doubles(column[rows]) for column in columns])
    rises, falls = (seen[:, 1:] > seen[:, :-1]).any(axis=1), (seen[:, 1:] < seen[:, :-1]).any(axis=1)
    return np.flatnonzero(~(rises & falls))


def _is_copy(column: Floats, target: Floats) -> bool:
    if not _never_disagree(column[:_GLANCED_ROWS], target[:_GLANCED_ROWS]):
        return False
    observed = ~np.isnan(column)
    if observed.sum() <= max(_FEWEST_ROWS, len(column) / 2) or not _never_disagree(column, target):
        return False
    ranks = pd.DataFrame({"column": column[observed], "target": target[observed]}).rank()
    return bool(abs(ranks.corr().iloc[0, 1]) > _COPY_CORRELATION)


def _never_disagree(column: Floats, target: Floats) -> bool:
    """Whether the column, or its reverse, orders no pair of rows against the target."""
    observed = ~np.isnan(column)
    for values in (column[observed], -column[observed]):
        ordered = values[np.lexsort([values, target[observed]])]
        if (ordered[1:] >= ordered[:-1]).all():
            return True
    return False
