"""Doubly robust averages and regressions of effects."""

import numpy as np
import pandas as pd
from scipy import special

from replication.arrays import Floats, Mask
from replication.inference.design import unit_columns
from replication.inference.estimate import Estimate
from replication.inference.overlap import judge_overlap, require_variation
from replication.inference.residuals import Residuals
from replication.inference.variance import Moments, solve_average, solve_projection


def effect_moments(rows: Residuals, target: str, alpha: Floats) -> Moments:
    """The outcome model's effects in the target, and its errors weighted by `alpha`."""
    masses, reach = rows.weight * rows.members(target), rows.weight * alpha
    return Moments(masses * rows.effect + reach * rows.error, masses, reach, rows.groups)


def identified_moments(rows: Residuals, target: str, subset: Mask | None = None) -> Moments:
    rows.require_target(target)
    if subset is not None:
        require_variation(rows, subset)
    alpha = rows.balancing_weights(target)
    judge_overlap(rows, target, alpha, subset)
    moments = effect_moments(rows, target, alpha)
    return moments if subset is None else moments.within(subset.astype(np.float64))


def average(rows: Residuals, target: str) -> Estimate:
    return solve_average(identified_moments(rows, target))


def scores(rows: Residuals) -> Floats:
    return identified_moments(rows, "all").totals / rows.weight


def projection(rows: Residuals, design: pd.DataFrame, target: str) -> pd.DataFrame:
    return coefficient_table(identified_moments(rows, target), design)


def calibration(rows: Residuals, predicted: Floats) -> pd.DataFrame:
    mean = rows.weight @ predicted
    design = pd.DataFrame({"mean": mean, "differential": predicted - mean})
    testable = design.loc[:, [mean != 0, np.ptp(predicted) > 0]]  # a constant is no evidence of heterogeneity
    if testable.columns.empty:
        raise ValueError("every predicted effect is zero, so there is nothing to calibrate")
    table = coefficient_table(identified_moments(rows, "overlap"), testable, one_sided=True)
    return table.reindex(design.columns).fillna({"p": 1.0})


def coefficient_table(moments: Moments, design: pd.DataFrame, one_sided: bool = False) -> pd.DataFrame:
    matrix, lengths = unit_columns(design, np.abs(moments.masses))
    values, covariance, df = solve_projection(moments, matrix)
    table = pd.DataFrame(
        {"estimate": values / lengths, "se": np.sqrt(covariance.diagonal()) / lengths}, design.columns
    )
    table["t"] = table["estimate"] / table["se"]
    table["p"] = special.stdtr(df, -table["t"]) if one_sided else 2 * special.stdtr(df, -table["t"].abs())
    return table
