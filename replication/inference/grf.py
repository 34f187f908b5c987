"""grf's own formulas, for `rules="grf"`."""

import warnings

import numpy as np
import pandas as pd
from scipy import special
lazy from statsmodels.regression.linear_model import WLS

from replication.arrays import Floats, Indices
from replication.inference.assignment import Assignment
from replication.inference.design import unit_columns
from replication.inference.estimate import Estimate
from replication.inference.overlap import require_overlap
from replication.inference.record import Contrast, OutcomeFit


def scores(contrast: Contrast) -> Floats:
    rows, outcome = contrast[:2]
    variance = rows.w_hat * (1 - rows.w_hat) if rows.dose_variance is None else rows.dose_variance
    require_overlap(variance > 0)
    return outcome.effect + rows.centred * outcome.residual / variance


def average(contrast: Contrast, target: str) -> Estimate:
    rows, outcome = contrast[:2]
    if target == "overlap":
        return _overlap_effect(rows, outcome)
    if not rows.dose:
        _warn_of_poor_overlap(rows.w_hat, target)
    return (
        _mean_score(scores(contrast), rows)
        if target == "all"
        else _effect_in_arm(rows, outcome, target == "treated")
    )


def projection(contrast: Contrast, design: pd.DataFrame, target: str) -> pd.DataFrame:
    rows, outcome = contrast[:2]
    if target == "all":
        return _regress(scores(contrast), design, rows.weight, rows.cluster)
    rows.require_binary("with rules='grf', target='overlap'")
    return _overlap_projection(rows, outcome, design)


def _centred_outcome(rows: Assignment, outcome: OutcomeFit) -> Floats:
    return outcome.residual + outcome.effect * rows.centred


def _warn_of_poor_overlap(propensity: Floats, target: str) -> None:
    low, high = propensity.min(), propensity.max()
    if (low <= 0.05 and target != "treated") or (high >= 0.95 and target != "control"):
        warnings.warn(
            f"poor overlap: propensities run from {low:.3g} to {high:.3g}, so the effect for target={target!r} "
            "may be badly estimated. target='overlap' does not divide by them",
            stacklevel=7,
        )


def _variance_of_sum(terms: Floats, cluster: Indices) -> float:
    sums = np.bincount(cluster, terms)
    return float((sums**2).sum() * len(sums) / (len(sums) - 1))


def _mean_score(scores: Floats, rows: Assignment) -> Estimate:
    mean = float((rows.weight * scores).sum())
    return Estimate(mean, _variance_of_sum(rows.weight * (scores - mean), rows.cluster) ** 0.5)


def _effect_in_arm(rows: Assignment, outcome: OutcomeFit, treated: bool) -> Estimate:
    """The arm's mean prediction, plus the errors of both arms, the other reweighted to look like it."""
    arm = rows.treatment == treated
    chance = rows.w_hat if treated else 1 - rows.w_hat
    require_overlap(chance < 1)
    balance = rows.weight * np.where(arm, 1.0, chance / (1 - chance))
    require_overlap(arm | (balance[~arm].sum() > 0))
    balance /= np.where(arm, balance[arm].sum(), balance[~arm].sum())
    mean = (balance * outcome.effect)[arm].sum()
    corrections = (2 * rows.treatment - 1) * balance * outcome.residual
    variance = ((balance * (outcome.effect - mean))[arm] ** 2).sum() + _variance_of_sum(
        corrections, rows.cluster
    )
    return Estimate(float(mean + corrections.sum()), float(np.sqrt(variance)))


def _overlap_effect(rows: Assignment, outcome: OutcomeFit) -> Estimate:
    design = pd.DataFrame({"intercept": 1.0, "w": rows.centred})
    slope = _regress(
        _centred_outcome(rows, outcome), design, rows.weight, rows.cluster, jackknife=not rows.clustered
    ).loc["w"]
    return Estimate(float(slope["estimate"]), float(slope["se"]))


def _overlap_projection(rows: Assignment, outcome: OutcomeFit, design: pd.DataFrame) -> pd.DataFrame:
    variance = rows.w_hat * (1 - rows.w_hat)
    kept = variance > np.finfo(float).eps
    scores = outcome.effect[kept] + (rows.centred * outcome.residual)[kept] / variance[kept]
    return _regress(scores, design[kept], (rows.weight * variance)[kept], rows.cluster[kept])


def calibration(contrast: Contrast, predicted: Floats) -> pd.DataFrame:
    rows, outcome = contrast[:2]
    mean = (rows.weight * predicted).sum()
    design = pd.DataFrame({"mean": rows.centred * mean, "differential": rows.centred * (predicted - mean)})
    table = _regress(_centred_outcome(rows, outcome), design, rows.weight, rows.cluster)
    table["p"] = special.stdtr(len(design) - 2, -table["t"])
    return table


def _regress(
    outcome: Floats, design: pd.DataFrame, weight: Floats, cluster: Indices, jackknife: bool = True
) -> pd.DataFrame:
    """Weighted least squares with HC3 errors, or HC1 without `jackknife`, and two-sided p-values."""
    matrix, lengths = unit_columns(design, weight)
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
