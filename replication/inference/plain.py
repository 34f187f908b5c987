"""The plain estimates that readers ask for beside ours: least squares and two-stage least squares.

Without covariates or strata, least squares is the raw difference. With units and periods as strata, it is the two-way
fixed effects regression.
"""

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices
from replication.compiled.threads import one_blas_thread
from replication.errors import NotIdentifiedError
from replication.inference.estimate import Estimate
from replication.inference.fixed_effects import FixedEffects
from replication.inputs.covariates import numeric_covariates
from replication.inputs.rows import RowDesign

_COLLINEAR = 1e-11
"""The share of a column's variance, or less, that is left when others determine it."""


def regressors(table: pd.DataFrame) -> Floats:
    """Categories become indicators. A missing value becomes the mean, beside an indicator."""
    if table.columns.empty:
        return np.empty((len(table), 0))
    numbers = numeric_covariates(table)
    numbers = numbers / numbers.abs().max()  # so that squares cannot overflow
    gaps = numbers.isna()
    return np.hstack([(numbers - numbers.mean()).fillna(0), gaps.loc[:, gaps.any()]], dtype=float)


def least_squares(
    y: Floats, w: Floats, rows: RowDesign, covariates: Floats | None = None, instruments: Floats | None = None
) -> list[Estimate]:
    """The coefficient of each column of `w`, given the covariates and the rows' weights, strata and controls.

    Arrays have all the rows. Standard errors are the robust or cluster-robust ones of Stata, called HC1 and CR1.
    """
    used, rows = rows.used, rows.compressed()
    count = np.column_stack([w]).shape[1]
    given = np.column_stack([y, w, w if instruments is None else instruments])[used].astype(float)
    others = [None if covariates is None else covariates[used], rows.controls, np.empty((len(given), 0))]
    with one_blas_thread():
        net, spent = _net_of(given, np.hstack([part for part in others if part is not None]), rows)
        lengths = np.sqrt(rows.weight.sum()) * given.std(axis=0)
        y, w, z = np.split(net / np.where(lengths > 0, lengths, 1), [1, 1 + count], axis=1)
        basis = _basis(z)
        fitted = basis @ (basis.T @ w)
        if _basis(fitted).shape[1] < count or (spare := len(y) - spent - count) < 1:
            raise NotIdentifiedError("the regression's other terms leave no variation in the treatment")
        loadings = np.linalg.solve(fitted.T @ fitted, fitted.T)
        values = loadings @ y[:, 0]
        shifts = np.array([np.bincount(rows.cluster, line) for line in loadings * (y[:, 0] - w @ values)])
    if (clusters := shifts.shape[1]) < 2:
        raise NotIdentifiedError("too few clusters: a standard error needs at least two")
    errors = np.linalg.norm(shifts, axis=1) * np.sqrt(clusters / (clusters - 1) * (len(y) - 1) / spare)
    return [
        Estimate(float(value * scale), float(error * scale), df=clusters - 1 if rows.clustered else spare)
        for value, error, scale in zip(values, errors, lengths[0] / lengths[1:], strict=False)
    ]


def _net_of(values: Floats, covariates: Floats, rows: RowDesign) -> tuple[Floats, int]:
    """The residuals times the roots of the weights, and the number of terms that count against the rows."""
    strata, root = FixedEffects(rows.strata, rows.weight), np.sqrt(rows.weight)[:, None]
    lengths = np.sqrt(rows.weight.sum()) * covariates.std(axis=0)
    basis = _basis(root * strata.absorb(covariates[:, lengths > 0] / lengths[lengths > 0]))
    values = root * strata.absorb(values)
    levels = sum(
        int(one.codes.max())
        for one in rows.strata
        if not (rows.clustered and _nested(one.codes, rows.cluster))
    )
    return values - basis @ (basis.T @ values), 1 + levels + basis.shape[1]


def _basis(columns: Floats) -> Floats:
    """Orthonormal columns with the same span. Those given had unit length before anything was removed from them."""
    variances, axes = np.linalg.eigh(columns.T @ columns)
    kept = variances > _COLLINEAR
    return columns @ (axes[:, kept] / np.sqrt(variances[kept]))


def _nested(codes: Indices, cluster: Indices) -> bool:
    return bool(pd.Series(cluster).groupby(codes).nunique().max() == 1)
