"""The event study: effects by time since treatment, with a band that holds them all at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from replication.arrays import Floats
from replication.compiled.threads import one_blas_thread
from replication.inference.tables import estimate_frame, rounded_by, stated_p
from replication.panels.cells import Cell
from replication.panels.pooling import Sampling, pool
from replication.rendering.summary import Summarised, Summary
from replication.rendering.tables import MISSING_CELL, Table
from replication.streams import Stream

_DRAWS = 20_000
"""They leave an error of about 0.5% in the band's width."""
_LEVEL = 0.95


@dataclass(frozen=True, repr=False, eq=False)
class EventStudy(Summarised):
    """Average effects by periods since treatment began. It prints as a table, and `plots.event_study` draws it.

    Attributes
    ----------
    table : DataFrame
        For each event time, the `estimate`, its `se`, its own 95% interval from `lower` to `upper`, `p` against zero,
        the simultaneous 95% band from `band_lower` to `band_upper`, and the `treated` units. Time 0 is the first
        treated period. Time −1 is the reference, and has no row. Where the treated units lie in one cluster, there
        is only the estimate.
    pretrend_p_value : float
        Of the test that every effect before treatment is zero. NaN if there is none to test.
    """

    table: pd.DataFrame
    pretrend_p_value: float

    def summary(self) -> Summary:
        """The effects with their intervals and band, and the test of the pre-trends."""
        table, error = self.table, self.table["se"].median()
        error = error if error > 0 else table["estimate"].abs().max() / 10
        text = table.map(lambda value: MISSING_CELL if math.isnan(value) else rounded_by(value, error))

        def between(lower: str, upper: str) -> pd.Series:
            return ("[" + text[lower] + ", " + text[upper] + "]").where(table["se"].notna(), MISSING_CELL)

        cells = {
            "Time": table.index.astype("str"),
            "Estimate": text["estimate"],
            "Std. error": text["se"],
            "95% interval": between("lower", "upper"),
            "95% band": between("band_lower", "band_upper"),
            "Treated units": table["treated"].map("{:,}".format),
        }
        notes = (
            "Time 0 is the first treated period, and -1 the reference. The band holds all effects at once."
        )
        if table["se"].hasnans:
            notes += " One treated unit or cluster gives no standard error."
        return Summary([Table("Event study", {"": pd.DataFrame(cells)}, notes), self._verdict()])

    def _verdict(self) -> str:
        if math.isnan(self.pretrend_p_value):
            return "Pre-trends cannot be tested: that needs two periods before treatment, and two treated clusters."
        return f"Test of parallel trends before treatment: {stated_p(self.pretrend_p_value)}. " + (
            "The treated were already moving apart from the controls, so the effects are in doubt."
            if self.pretrend_p_value < 1 - _LEVEL
            else "They are not rejected, but a difference that fits within the band remains possible."
        )


def event_study(cells: Sequence[Cell], sampling: Sampling, seed: int, window: Any) -> EventStudy:
    times = _within(sorted({cell.period - cell.cohort for cell in cells}), window)
    pooled = [pool([cell for cell in cells if cell.period - cell.cohort == time], sampling) for time in times]
    table = estimate_frame(
        {time: found.estimates[0] for time, found in zip(times, pooled, strict=True)}, "event_time"
    )
    judged, df = (table["se"] > 0).to_numpy(), np.concatenate([found.df for found in pooled])
    draws = _bootstrap(np.hstack([found.shifts for found in pooled])[:, judged], seed)
    # The bootstrap says how rare each single miss must be. Each time's own t distribution says how far out that is.
    margin = table["se"] * special.stdtrit(
        df, special.ndtr(np.quantile(draws.max(axis=1, initial=0), _LEVEL))
    )
    table = table.assign(
        band_lower=table["estimate"] - margin,
        band_upper=table["estimate"] + margin,
        treated=[found.treated for found in pooled],
    )
    before = table.index[judged] < 0
    if not before.any():
        return EventStudy(table, math.nan)
    least = table["p"][judged][before].min()
    beyond = np.mean(draws[:, before].max(axis=1) >= -special.ndtri(least / 2))
    return EventStudy(table, float(np.clip(beyond, least, least * before.sum())))  # Bonferroni's limits


def _within(times: list[int], window: Any) -> list[int]:
    if window is None:
        return times
    if np.shape(window) != (2,) or np.asarray(window).dtype.kind not in "iu":
        raise ValueError(f"window must be the first and the last event time, such as (-4, 3), got {window!r}")
    if not (kept := [time for time in times if window[0] <= time <= window[1]]):
        raise ValueError(f"window holds no event time. They run from {times[0]} to {times[-1]}, without -1")
    return kept


def _bootstrap(shifts: Floats, seed: int) -> Floats:
    """Draws by estimates: the absolute t statistics of a multiplier bootstrap over clusters.

    With normal multipliers their sums are exactly normal, and so are drawn from their correlations alone.
    """
    with one_blas_thread():
        standard = shifts / np.linalg.norm(shifts, axis=0)
        variances, axes = np.linalg.eigh(standard.T @ standard)
        root = axes * np.sqrt(variances.clip(0)) @ axes.T
        return np.abs(Stream.BANDS.generator(seed).standard_normal((_DRAWS, len(root))) @ root)
