"""The Riesz stage on a user's data: scaled, free of collinear terms, and run to convergence."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replication.classes.certificates import class_labels
from replication.debiased.riesz import cross_fit_riesz, lasso_riesz, riesz_problem, unpenalised_riesz

Array = NDArray[np.float64]
MAX_SWEEPS = 200_000
# A column is collinear if the earlier ones leave less than this share of its sum of squares.
_COLLINEAR = 1e-7
# In standard deviations. Beyond it a square stays level, or one outlier would get an enormous α.
_SQUARED_RANGE = 3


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
    terms = np.hstack([scaled, _squares(scaled)])
    return cross_fit_riesz(partial(_fit, estimand), treatment, terms, folds)[1]


def _squares(scaled: pd.DataFrame) -> pd.DataFrame:
    """One for each class with more than two values, since a forest alone leaves much of a curved confounder."""
    distinct = scaled.iloc[:, np.sort(np.unique(class_labels(scaled), return_index=True)[1])]
    return standardised(distinct.loc[:, distinct.nunique() > 2].clip(-_SQUARED_RANGE, _SQUARED_RANGE) ** 2)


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
    # The Lasso only selects. Its shrinkage would leave bias, and standard errors that are too small.
    selected = np.union1d([0, 1], np.flatnonzero(kept)[fit.coefficients != 0])
    coefficients = np.zeros(len(kept))
    coefficients[selected] = unpenalised_riesz(basis[:, selected], functional[:, selected])
    return coefficients
