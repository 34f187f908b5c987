"""The one guard against judging rows by their own predictions, which finds heterogeneity in noise."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inference.record import ScoreRecord

_CLEAR_GAP = 0.02
"""Of the predictions' range. Groups that lie so far apart were not told apart by noise."""
_ROWS_A_RANGE = 10
"""With fewer, values that are scattered over the rows would pass for ranges of them."""


def refuse_own_predictions(
    record: ScoreRecord,
    values: Any,
    argument: str,
    remedy: str,
    orderings: Callable[[Floats], Iterable[Floats]] = np.transpose,
) -> None:
    """`values` are numbers in the used rows: priorities, or the codes of groups or of actions.

    `orderings` turns the predictions, by arm, into the columns from which they might have been cut.
    """
    if record.predictions is None or values.min() == values.max():
        return
    used = record.rows.used
    for predict in (record.predictions.held_out, record.predictions.in_sample):
        for predicted in orderings(np.asarray(predict()).reshape(len(used), -1)[used]):
            gaps = _gaps_at_cuts(values, predicted)
            if (
                len(gaps)
                and gaps.min() < _CLEAR_GAP * np.ptp(predicted)
                and not _follow_a_covariate(record, values)
            ):
                raise ValueError(
                    f"{argument} follows this estimator's own predictions for its training rows, and would find "
                    f"heterogeneity in noise. {remedy}"
                )


def _gaps_at_cuts(values: Any, source: Any, any_sets: bool = False) -> Floats:
    """If the values are cut from the source, the distance across each cut. Otherwise nothing."""
    by_source = pd.Series(values * 1.0).groupby(source).agg(["min", "max"])
    steps = np.diff(by_source["min"])
    cuts = np.flatnonzero(steps)
    monotone = (steps >= 0).all() or (steps <= 0).all()
    ranges = len(cuts) < 2 * by_source["min"].nunique() <= len(values) / _ROWS_A_RANGE
    if (by_source["min"] == by_source["max"]).all() and (monotone or ranges or any_sets):
        return np.diff(by_source.index)[cuts]
    return np.empty(0)


def _follow_a_covariate(record: ScoreRecord, values: Any) -> bool:
    """A strong modifier orders the predictions too, and may be asked about."""
    return any(
        len(_gaps_at_cuts(values, pd.factorize(column, sort=True)[0], column.dtype == "category"))
        for _, column in record.table()[record.rows.used].items()
    )
