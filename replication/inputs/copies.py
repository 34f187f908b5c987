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
_NEIGHBOURS, _WIDE_GAP = 5, 5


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
    if not abs(ranks.corr().iloc[0, 1]) > _COPY_CORRELATION:
        return False
    levels, rows = np.unique(target[observed], return_index=True)
    return not only_separates(levels, column[observed][rows])


def only_separates(levels: Floats, column: NDArray[Any]) -> bool:
    """Whether a column, given at the target's sorted `levels`, changes only where the target has a gap.

    A cause with a large effect pulls groups apart like that. Bins and rounding cut where values are dense.
    """
    steps = np.flatnonzero(column[1:] != column[:-1])
    sizes = np.diff(np.r_[-1, steps, len(levels) - 1])
    span = np.minimum(_NEIGHBOURS, np.minimum(sizes[:-1], sizes[1:]))
    judged = span > 1  # a single value has no spacing
    if judged.sum() <= len(steps) / 2:
        return False
    group = np.repeat(np.arange(len(sizes)), sizes)
    spacing = pd.Series(levels).groupby(group).diff().groupby(group).median().to_numpy()
    across = (levels[steps + span] - levels[steps + 1 - span]) / (2 * span - 1)
    return bool(np.median((across / np.maximum(spacing[:-1], spacing[1:]))[judged]) > _WIDE_GAP)


def _never_disagree(column: Floats, target: Floats) -> bool:
    """Whether the column, or its reverse, orders no pair of rows against the target."""
    observed = ~np.isnan(column)
    for values in (column[observed], -column[observed]):
        ordered = values[np.lexsort([values, target[observed]])]
        if (ordered[1:] >= ordered[:-1]).all():
            return True
    return False
