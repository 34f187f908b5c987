"""The Riesz stage on a user's data: scaled, free of collinear terms, and run to convergence."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replication.debiased.riesz import cross_fit_riesz, lasso_riesz, riesz_problem, unpenalised_riesz

Array = NDArray[np.float64]
MAX_SWEEPS = 200_000
# A column is collinear if the earlier ones leave less than this share of its sum of squares.
_COLLINEAR = 1e-7


def filled(covariates: pd.DataFrame) -> pd.DataFrame:
    """Missing values replaced by the column's mean, and flagged in an indicator column."""
    missing = covariates.isna()
    flags = missing.loc[:, missing.any()].astype(float).add_suffix(" is missing")
    return pd.concat([covariates.fillna(covariates.mean()).fillna(0), flags], axis=1)


def standardised(covariates: pd.DataFrame) -> pd.DataFrame:
    """Filled, without constants, and with mean 0 and variance 1."""
    complete = filled(covariates)
    varying = complete.loc[:, complete.max() > complete.min()]
    bounded = varying / varying.abs().max()  # so that squares cannot overflow
    return (bounded - bounded.mean()) / bounded.std()


def independent_columns(matrix: Array) -> NDArray[np.bool_]:
    """The columns that are not combinations of earlier ones, by a Cholesky factorisation that skips the rest."""
    gram = matrix.T @ matrix
    factor, kept = np.zeros_like(gram), np.zeros(len(gram), dtype=bool)
    for j in range(len(gram)):
        remainder = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        kept[j] = remainder[0] > _COLLINEAR * gram[j, j]
        if kept[j]:
            factor[j:, j] = remainder / np.sqrt(remainder[0])
    return kept


def held_out_alpha(estimand: str, treatment: Array, scaled: pd.DataFrame, folds: NDArray[Any]) -> Array:
    return cross_fit_riesz(partial(_fit, estimand), treatment, scaled.to_numpy(), folds)[1]


def _fit(estimand: str, treatment: Array, covariates: Array) -> Array:
    basis, functional = riesz_problem(estimand, treatment, covariates)
    # Collinear terms, such as the interaction of a category that one arm lacks, can leave the Lasso unbounded.
    kept = independent_columns(basis)
    start = np.pad(unpenalised_riesz(basis[:, :2], functional[:, :2]), (0, kept.sum() - 2))
    fit = lasso_riesz(basis[:, kept], functional[:, kept], start, MAX_SWEEPS)
    if not fit.converged:
        raise ValueError(
            f"the Lasso of the Riesz stage did not converge in {MAX_SWEEPS:,} sweeps. Some covariates barely vary "
            "in one treatment arm, so the arms hardly overlap. Trim the sample or use fewer covariates"
        )
    coefficients = np.zeros(len(kept))
    coefficients[kept] = fit.coefficients
    return coefficients
