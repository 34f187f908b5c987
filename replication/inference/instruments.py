"""Effects among compliers: the ratio of an instrument's effects on the outcome and on the treatment."""

import warnings

import numpy as np
import pandas as pd
from scipy import linalg

from replication.errors import NotIdentifiedError
from replication.inference.design import unit_columns
from replication.inference.estimate import Estimate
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
        raise NotIdentifiedError(
            f"{finding}, and an interval needs an F of {REFUSED_STRENGTH}",
            "The effect of the instrument itself can still be estimated, by taking it as the treatment",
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
