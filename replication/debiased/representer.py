"""The Riesz stage on a user's data: scaled, free of collinear terms, and run to convergence."""

from functools import partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from replication.arrays import Floats, Indices, Mask
from replication.classes.certificates import class_labels
from replication.debiased.riesz import cross_fit_riesz, lasso_riesz, riesz_problem, unpenalised_riesz

MAX_SWEEPS = 200_000
# A column is collinear if the earlier ones leave less than this share of its sum of squares.
_COLLINEAR = 1e-7
# In standard deviations. Beyond it a factor stays level, or one outlier would get an enormous α.
_PRODUCT_RANGE = 3
_COMMONEST_SHARE = 0.9
_MOST_EXTRA_TERMS, _MOST_EXTRA_CELLS = 200, 10_000_000
_KNOTS = np.arange(1, 8) / 8  # quantiles, each the peak of a linear B-spline


def filled(covariates: pd.DataFrame) -> pd.DataFrame:
    """Missing values replaced by the column's median, and flagged in an indicator column."""
    missing = covariates.isna()
    flags = missing.loc[:, missing.any()].astype(float).add_suffix(" is missing")
    # An observed value: a mean would give an indicator a third level, from which the Riesz stage extrapolates.
    typical = covariates.quantile(0.5, interpolation="lower")
    return pd.concat([covariates.fillna(typical).fillna(0), flags], axis=1)


def standardised(covariates: pd.DataFrame) -> pd.DataFrame:
    """Filled, without constants, and with mean 0 and variance 1."""
    complete = filled(covariates)
    varying = complete.loc[:, complete.max() > complete.min()]
    bounded = varying / varying.abs().max()  # so that squares cannot overflow
    return (bounded - bounded.mean()) / bounded.std()


def independent_columns(gram: Floats) -> Mask:
    """The columns that are not combinations of earlier ones, by a Cholesky factorisation that skips the rest."""
    factor, kept = np.zeros_like(gram), np.zeros(len(gram), dtype=bool)
    for j in range(len(gram)):
        remainder = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        kept[j] = remainder[0] > _COLLINEAR * gram[j, j]
        if kept[j]:
            factor[j:, j] = remainder / np.sqrt(remainder[0])
    return kept


def held_out_alpha(estimand: str, treatment: Floats, scaled: pd.DataFrame, folds: NDArray[Any]) -> Floats:
    terms = np.hstack([scaled, _nonlinear_terms(scaled.reset_index(drop=True))])
    # BLAS threads wait for each other by spinning, which on a busy machine is many times slower than one thread.
    with threadpool_limits(1, "blas"):
        return cross_fit_riesz(partial(_fit, estimand), treatment, terms, folds)[1]


def _nonlinear_terms(scaled: pd.DataFrame) -> pd.DataFrame:
    """Squares, then products and splines while there is room. A forest alone leaves much of such confounding."""
    distinct = scaled.iloc[:, np.sort(np.unique(class_labels(scaled), return_index=True)[1])]
    # Products of rare values would pick out a handful of rows.
    common = [
        column.clip(-_PRODUCT_RANGE, _PRODUCT_RANGE)
        for _, column in distinct.items()
        if _level_counts(column).max() / len(column) <= _COMMONEST_SHARE
    ]
    continuous = [column.rank(pct=True) for column in common if len(_level_counts(column)) > 2 * len(_KNOTS)]
    terms = [column**2 for column in common]
    room = min(_MOST_EXTRA_TERMS, len(scaled) / 10, _MOST_EXTRA_CELLS / len(scaled))
    if comb(len(common), 2) <= room:
        terms += [a * b for a, b in combinations(common, 2)]
    if len(terms) + len(continuous) * len(_KNOTS) <= room:
        terms += [(_KNOTS[0] - abs(ranks - knot)).clip(lower=0) for ranks in continuous for knot in _KNOTS]
    return standardised(pd.DataFrame(dict(enumerate(terms)), scaled.index, dtype=float))


def _level_counts(column: pd.Series) -> Indices:
    return np.unique(column, return_counts=True)[1]  # sorting outruns pandas' hash tables on long columns


def _fit(estimand: str, treatment: Floats, covariates: Floats) -> Floats:
    problem = riesz_problem(estimand, treatment, covariates)
    # Collinear terms, such as the interaction of a category that one arm lacks, can leave the Lasso unbounded.
    kept = np.flatnonzero(independent_columns(problem.gram))
    start = np.pad(unpenalised_riesz(problem.restricted(np.arange(2))), (0, len(kept) - 2))
    fit = lasso_riesz(problem.restricted(kept), start, MAX_SWEEPS)
    if not fit.converged:
        raise ValueError(
            f"the Lasso of the Riesz stage did not converge in {MAX_SWEEPS:,} sweeps. Some covariates barely vary "
            "in one treatment arm, so the arms hardly overlap. Trim the sample or use fewer covariates"
        )
    # The Lasso only selects. Its shrinkage would leave bias, and standard errors that are too small.
    selected = np.union1d([0, 1], kept[fit.coefficients != 0])
    coefficients = np.zeros(len(problem.target))
    coefficients[selected] = unpenalised_riesz(problem.restricted(selected))
    return coefficients
