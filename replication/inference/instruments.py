"""Effects among compliers: the ratio of an instrument's effects on the outcome and on the treatment."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from replication.arrays import Mask
from replication.inference.averages import coefficient_table, effect_moments, identified_moments
from replication.inference.design import unit_columns
from replication.inference.estimate import Estimate
from replication.inference.residuals import Residuals
from replication.inference.tables import rounded_by
from replication.inference.variance import Moments, solve_average

REFUSED_STRENGTH, _WARNED_STRENGTH = 10, 30
"""Of the first stage's F, the square of its t statistic."""


def strength(first: Estimate) -> float:
    return (first.estimate / first.se) ** 2 if first.se else np.inf if first.estimate else 0.0


def describe_first_stage(first: Estimate) -> str:
    estimate, se = (rounded_by(value, max(first.se, 1e-4)) for value in (first.estimate, first.se))
    return (
        f"the instrument moves the treatment by {estimate} (standard error {se}, F = {strength(first):,.1f})"
    )


def ratio_moments(reduced: Moments, first: Moments) -> Moments:
    judge_first_stage(solve_average(first))
    return reduced._replace(masses=first.totals)


def judge_first_stage(first: Estimate, where: str = "") -> None:
    """Refuse a ratio whose denominator may be zero, and warn of one whose interval may be too short."""
    finding = f"weak instrument: {where}{describe_first_stage(first)}"
    if strength(first) < REFUSED_STRENGTH:
        raise ValueError(
            f"{finding}, and an interval needs an F of {REFUSED_STRENGTH}. The effect of the instrument itself can "
            "still be estimated, by taking it as the treatment"
        )
    if strength(first) < _WARNED_STRENGTH:
        warnings.warn(f"{finding}, so the interval may be too short", stacklevel=2)


def judge_weakest_direction(first: Moments, design: pd.DataFrame) -> None:
    """A projection needs compliers along every combination of its columns."""
    if design.shape[1] > 1:
        matrix, compliers = unit_columns(design, first.masses)[0], first.totals * np.sign(first.totals.sum())
        grams = [matrix.T @ (matrix * weight[:, None]) for weight in (compliers, first.masses)]
        weakest = (matrix @ linalg.eigh(*grams)[1][:, 0]) ** 2
        judge_first_stage(solve_average(first.within(weakest)), "in some range of the columns of A, ")


class Stages(NamedTuple):
    """The instrument as the treatment of the outcome, and as that of the treatment."""

    reduced: Residuals
    first: Residuals

    def first_moments(self, target: str) -> Moments:
        return effect_moments(self.first, target, self.first.balancing_weights(target))

    def moments(self, target: str, subset: Mask | None) -> Moments:
        try:
            reduced = identified_moments(self.reduced, target, subset)
        except ValueError as error:
            raise ValueError(f"with the instrument in the treatment's place, {error}") from None
        first = self.first_moments(target)
        return ratio_moments(reduced, first if subset is None else first.within(subset.astype(float)))

    def projection(self, design: pd.DataFrame, target: str) -> pd.DataFrame:
        moments = self.moments(target, None)
        judge_weakest_direction(self.first_moments(target), design)
        return coefficient_table(moments, design)
