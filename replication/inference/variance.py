"""The one cluster-robust variance: a jackknife over clusters, with degrees of freedom that follow their sizes."""

from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.errors import NotIdentifiedError
from replication.inference.estimate import Estimate

_MOST_LEVERAGE = 0.99


class Moments(NamedTuple):
    """Each row's terms in the equation Σ (total − mass·θ) = 0. They include the sample weight."""

    totals: Floats
    masses: Floats
    alpha: Floats
    """The factor by which the row's residual enters its total."""
    cluster: Indices | None
    """From 0 without gaps."""
    inflation: Floats | float = 1.0
    """As in `Scores`."""

    def within(self, weight: Floats | Mask | None) -> Moments:
        if weight is None:
            return self
        return self._replace(
            totals=self.totals * weight, masses=self.masses * weight, alpha=self.alpha * weight
        )


class Coefficients(NamedTuple):
    values: Floats
    covariance: Floats
    df: Floats


def solve_average(moments: Moments) -> Estimate:
    """Σ totals / Σ masses."""
    values, covariance, df = solve_projection(moments, np.ones((len(moments.totals), 1)))
    return Estimate(float(values[0]), float(np.sqrt(covariance[0, 0])), df=float(df[0]))


def solve_projection(moments: Moments, design: Floats, regressors: Floats | None = None) -> Coefficients:
    """The β for which totals − regressors @ β is orthogonal to the design. By default they are masses times design."""
    totals, masses, alpha, cluster, inflation = moments
    regressors = design * masses[:, None] if regressors is None else regressors
    loadings = np.linalg.solve(design.T @ regressors, design.T).T.astype(np.float64)
    values = totals @ loadings
    residuals = (totals - regressors @ values) * inflation
    leverage = (loadings * regressors).sum(axis=1)
    shifts = loadings * (residuals / (1 - leverage.clip(0, _MOST_LEVERAGE)))[:, None]
    counted = (totals != 0) | (masses != 0)
    if cluster is not None:
        shifts, counted = (
            cluster_shifts(loadings, regressors, residuals, cluster),
            np.bincount(cluster, counted),
        )
    units = np.count_nonzero(counted)
    if units < 2:
        raise NotIdentifiedError(
            f"too few {'rows' if cluster is None else 'clusters'}: a standard error needs at least two"
        )
    df = [degrees_of_freedom(loading * residuals, np.abs(loading * alpha), cluster) for loading in loadings.T]
    spare = np.maximum((np.array(df) + 1) / np.average(inflation**2 + 0 * alpha, weights=alpha**2) - 1, 1)
    return Coefficients(values, shifts.T @ shifts * (units - 1) / units, spare)


def cluster_shifts(loadings: Floats, weighted: Floats, residuals: Floats, cluster: Indices) -> Floats:
    """How far the coefficients move when each cluster is left out."""
    scores = np.column_stack([np.bincount(cluster, loading * residuals) for loading in loadings.T])
    hats = np.array(
        [[np.bincount(cluster, loading * column) for column in weighted.T] for loading in loadings.T]
    )
    # A cluster that alone determines a coefficient has leverage one.
    remainder = np.eye(loadings.shape[1]) - (1 - 1e-9) * hats.transpose(2, 0, 1)
    return np.linalg.solve(remainder, scores[:, :, None])[:, :, 0]


def degrees_of_freedom(influence: Floats, alpha: Floats, cluster: Indices | None) -> float:
    """Satterthwaite's, if errors are equally correlated within clusters (Imbens and Kolesár 2016)."""
    alpha = alpha / alpha.max()
    variances = alpha * alpha
    if cluster is not None:
        clear = alpha > 0.1 * np.average(alpha, weights=alpha)
        labels = np.unique(cluster[clear], return_inverse=True)[1]
        correlation = within_cluster_correlation(influence[clear] / alpha[clear], labels)
        together, apart = np.bincount(cluster, alpha) ** 2, np.bincount(cluster, variances)
        variances = correlation * together + (1 - correlation) * apart
    return max(float(variances.sum() ** 2 / (variances @ variances)) - 1, 1.0)


def within_cluster_correlation(errors: Floats, cluster: Indices) -> float:
    """The share of the errors' variance that lies between clusters, with every cluster counting alike."""
    sizes = np.bincount(cluster)
    if len(sizes) in (1, len(errors)):
        return 0.0
    means = np.bincount(cluster, errors) / sizes
    within = ((errors - means[cluster]) ** 2).sum() / (len(errors) - len(sizes))
    between = max(means.var(ddof=1) - within * np.mean(1 / sizes), 0)
    return float(between / (between + within)) if between else 0.0
