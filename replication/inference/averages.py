"""Averages and regressions of a causal forest's scores, with cluster-robust standard errors as in grf."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from replication.arrays import Floats, Indices, Mask
from replication.inference.estimate import Estimate
from replication.inputs.rows import finite_vector


class Residuals(NamedTuple):
    """The training rows of positive weight."""

    y: Floats
    """The outcome less its conditional mean."""
    treatment: Floats
    w_hat: Floats
    effect: Floats
    """Out of bag."""
    weight: Floats
    """Sums to one."""
    cluster: Indices
    """From 0 without gaps. Without clusters, the row's own number."""
    clustered: bool

    @property
    def w(self) -> Floats:
        return self.treatment - self.w_hat

    @property
    def error(self) -> Floats:
        return self.y - self.effect * self.w


def require_overlap(possible: Mask) -> None:
    if not possible.all():
        raise ValueError(
            f"no overlap: given X, treatment is certain in {(~possible).sum():,} rows (see w_hat_). "
            "Leave them out, or use target='overlap'"
        )


def warn_of_poor_overlap(propensity: Floats, target: str) -> None:
    low, high = propensity.min(), propensity.max()
    if (low <= 0.05 and target != "treated") or (high >= 0.95 and target != "control"):
        warnings.warn(
            f"poor overlap: propensities run from {low:.3g} to {high:.3g}, so the effect for target={target!r} "
            "may be badly estimated. target='overlap' does not divide by them",
            stacklevel=3,
        )


def _variance_of_sum(terms: Floats, cluster: Indices) -> float:
    sums = np.bincount(cluster, terms)
    return float((sums**2).sum() * len(sums) / (len(sums) - 1))


def mean_score(scores: Floats, rows: Residuals) -> Estimate:
    mean = float((rows.weight * scores).sum())
    return Estimate(mean, _variance_of_sum(rows.weight * (scores - mean), rows.cluster) ** 0.5)


def effect_in_arm(rows: Residuals, treated: bool) -> Estimate:
    """The arm's mean prediction, plus the errors of both arms, the other reweighted to look like it."""
    arm = rows.treatment == treated
    chance = rows.w_hat if treated else 1 - rows.w_hat
    require_overlap(chance < 1)
    balance = rows.weight * np.where(arm, 1.0, chance / (1 - chance))
    require_overlap(arm | (balance[~arm].sum() > 0))
    balance /= np.where(arm, balance[arm].sum(), balance[~arm].sum())
    mean = (balance * rows.effect)[arm].sum()
    corrections = (2 * rows.treatment - 1) * balance * rows.error
    variance = ((balance * (rows.effect - mean))[arm] ** 2).sum() + _variance_of_sum(
        corrections, rows.cluster
    )
    return Estimate(float(mean + corrections.sum()), float(np.sqrt(variance)))


def overlap_effect(rows: Residuals) -> Estimate:
    design = pd.DataFrame({"intercept": 1.0, "w": rows.w})
    slope = projection(rows.y, design, rows.weight, rows.cluster, jackknife=not rows.clustered).loc["w"]
    return Estimate(float(slope["estimate"]), float(slope["se"]))


def with_intercept(A: Any, rows: int) -> pd.DataFrame:
    """An intercept and the columns of A. Categories become indicators, without the first."""
    columns = {"intercept": np.ones(rows)}
    if A is not None:
        table = pd.DataFrame(A)
        if not hasattr(A, "columns") and getattr(A, "name", None) is None:
            table = table.add_prefix("a")
        if incomplete := table.columns[table.isna().any()].tolist():
            raise ValueError(f"A has missing values in {incomplete}")
        for name, column in pd.get_dummies(table, prefix_sep="=", drop_first=True).items():
            columns[name] = finite_vector(column, f"column {name!r} of A", rows)
    return pd.DataFrame(columns)


def overlap_projection(rows: Residuals, design: pd.DataFrame) -> pd.DataFrame:
    variance = rows.w_hat * (1 - rows.w_hat)
    kept = variance > np.finfo(float).eps
    scores = rows.effect[kept] + (rows.w * rows.error)[kept] / variance[kept]
    return projection(scores, design[kept], (rows.weight * variance)[kept], rows.cluster[kept])


def calibration(rows: Residuals) -> pd.DataFrame:
    mean = (rows.weight * rows.effect).sum()
    design = pd.DataFrame({"mean": rows.w * mean, "differential": rows.w * (rows.effect - mean)})
    table = projection(rows.y, design, rows.weight, rows.cluster)
    table["p"] = special.stdtr(len(design) - 2, -table["t"])
    return table


def projection(
    outcome: Floats, design: pd.DataFrame, weight: Floats, cluster: Indices, jackknife: bool = True
) -> pd.DataFrame:
    """Weighted least squares with HC3 errors, or HC1 without `jackknife`, and two-sided p-values."""
    from statsmodels.regression.linear_model import WLS  # takes a second to import

    # Columns of one length, so that their units cannot pass for collinearity.
    lengths = np.sqrt(np.average(design.to_numpy() ** 2, axis=0, weights=weight))
    matrix = design.to_numpy() / np.where(lengths > 0, lengths, 1)
    independent = np.abs(np.diag(np.linalg.qr(matrix, mode="r"))) > 1e-9 * np.sqrt(len(matrix))
    if len(matrix) <= matrix.shape[1]:
        raise ValueError(f"too few rows: {len(matrix)} for {matrix.shape[1]} coefficients")
    if not independent.all():
        raise ValueError(f"column {design.columns[~independent][0]!r} is collinear with the ones before it")
    model = WLS(outcome, matrix, weight)
    if jackknife:
        fit = model.fit()
        errors = _hc3_errors(matrix, weight, fit.resid, fit.normalized_cov_params, cluster)
    else:
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": cluster})
        errors = fit.bse
    table = pd.DataFrame({"estimate": fit.params / lengths, "se": errors / lengths}, design.columns)
    table["t"] = table["estimate"] / table["se"]
    table["p"] = 2 * special.stdtr(fit.df_resid, -table["t"].abs())
    return table


def _hc3_errors(
    matrix: Floats,
    weight: Floats,
    residuals: Floats,
    bread: Floats,
    cluster: Indices,
) -> Floats:
    """Cluster HC3 as in R's sandwich package, which statsmodels lacks.

    A cluster's score is Z′(I − Z·F·Z′O)⁻¹·O·ε. Woodbury's identity turns that inverse, as large as the cluster,
    into one as large as F: with s = Z′Oε, the score is s + Z′Z·(F⁻¹ − Z′OZ)⁻¹·Z′O²ε.
    """
    weighted = matrix * weight[:, None]
    leverage = ((matrix @ bread) * weighted).sum(axis=1)
    alone = np.bincount(cluster)[cluster] == 1
    information = matrix.T @ weighted
    scores = [weighted[alone] * (residuals[alone] / (1 - leverage[alone]))[:, None]]
    for members in pd.Series(cluster).groupby(np.where(alone, np.nan, cluster)).indices.values():
        z, oz, error = matrix[members], weighted[members], residuals[members] * weight[members]
        correction = np.linalg.lstsq(information - z.T @ oz, oz.T @ error, rcond=1e-10)[0]
        scores.append((z.T @ (error + z @ correction))[None])
    return np.sqrt(((np.concatenate(scores) @ bread) ** 2).sum(axis=0))
