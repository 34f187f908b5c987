"""Columns that were computed from the outcome or the treatment: a patched logarithm, an indicator, a square, bins."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from replication.arrays import Floats, Indices
from replication.inputs.copies import copies_of, only_separates

_MOST_TURNS = 2  # an indicator of an interval rises and falls, and a patch in the middle turns twice
_FEW_LEVELS = 10
_FEWEST_ROWS = 5
_LOG_ODDS = np.log(1e6)  # against an unrelated column fitting as well


class SortedTarget:
    """The outcome or the treatment, sorted once for all columns."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.levels, self.first_rows, self.level_of, self.counts = np.unique(
            values, return_index=True, return_inverse=True, return_counts=True
        )

    def is_recoded_as(self, column: Floats, ordered: bool) -> bool:
        """Whether every row's value follows from the target's, by a rule too simple to hold by chance."""
        by_level = column[self.first_rows]
        expected = by_level[self.level_of]
        agrees = (column == expected) | (np.isnan(column) & np.isnan(expected))
        if agrees.all() and self._is_simple(by_level, ordered):
            return True
        observed = ~np.isnan(column)
        if len(column) / 2 < observed.sum() < len(column):  # a recoding with gaps of its own
            return SortedTarget(self.values[observed]).is_recoded_as(column[observed], ordered)
        return ordered and self._is_patched_copy(column)

    def _is_patched_copy(self, column: Floats) -> bool:
        """A copy but for the zeros of either, where rounding or the patch keeps it from being a function."""
        patched = self.values == 0
        if not patched.any() or len(self.levels) <= _FEW_LEVELS or len(pd.unique(column[patched])) > 2:
            return False
        return bool(copies_of(self.values[~patched], [column[~patched]]))

    def _is_simple(self, by_level: Floats, ordered: bool) -> bool:
        codes = pd.factorize(by_level, sort=ordered, use_na_sentinel=False)[0]
        rows, kinds = np.bincount(codes, self.counts), codes.max() + 1
        if rows.sum() - rows.max() < _FEWEST_ROWS:
            return False
        if len(self.levels) <= _FEW_LEVELS:
            return _log_arrangements(rows) - len(self.levels) * np.log(kinds) > _LOG_ODDS
        turns = _turns(codes)
        if turns > _MOST_TURNS or only_separates(self.levels, codes):
            return False
        if turns:
            # Rows that share a value may be one unit, such as a state, so each value but zero counts once.
            rows = np.bincount(codes, np.where(self.levels == 0, self.counts, 1))
        held = np.bincount(codes)
        fitting = np.log(2) + (gammaln(held + turns + 1) - gammaln(held + 1) - gammaln(turns + 1)).sum()
        return _log_arrangements(rows) - fitting - (0 if ordered else gammaln(kinds + 1)) > _LOG_ODDS


def _turns(codes: Indices) -> int:
    steps = np.sign(np.diff(codes))
    return int(np.count_nonzero(np.diff(steps[steps != 0])))


def _log_arrangements(counts: Floats | Indices) -> float:
    """Of a column with these counts of its values."""
    return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())
