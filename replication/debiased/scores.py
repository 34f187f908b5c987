"""Orthogonal scores, and the estimates and standard errors that follow from them."""

import numpy as np

from replication.arrays import Floats, Indices
from replication.debiased.crossfit import Predictions
from replication.files import Columns
from replication.inference.estimate import Estimate


def score_table(
    treatment: Floats, outcome: Floats, predictions: Predictions, alpha: Floats, estimand: str = "atet"
) -> Columns:
    """Each row's ψ = m(γ) + α·(Y − γ(W, X)), beside its parts."""
    m0, m1 = predictions
    observed = np.where(treatment == 1, m1, m0)
    return {
        "treatment": treatment.astype(int),
        "outcome": outcome,
        "m_observed": observed,
        "m0": m0,
        "m1": m1,
        "contrast": m1 - m0,
        "alpha": alpha,
        "psi": functional(estimand, treatment, m0, m1) + alpha * (outcome - observed),
    }


def functional(estimand: str, treatment: Floats, untreated: Floats, treated: Floats) -> Floats:
    """m(γ), from γ(0, X) and γ(1, X). For the ATET its mean is the part that is not observed, E[W·γ(0, X)]."""
    return treatment * untreated if estimand == "atet" else treated - untreated


def atet(scores: Columns, clusters: Indices | None = None) -> Estimate:
    """(mean(WY) − mean(ψ)) / mean(W), with the delta method's standard error.

    As in Chernozhukov, Newey and Singh, covariances that involve ψ divide by n, and the others by n − 1.
    """
    treatment, psi, size = scores["treatment"], scores["psi"], len(scores["psi"])
    share = treatment.mean()
    estimate = (np.mean(treatment * scores["outcome"]) - psi.mean()) / share
    treated_part = treatment * (scores["outcome"] - estimate) / share
    variance = (
        _variance_of_mean(treated_part - psi / share, clusters) + np.var(treated_part) / (size - 1) / size
    )
    return Estimate(float(estimate), float(np.sqrt(variance)))


def ate(scores: Columns, clusters: Indices | None = None) -> Estimate:
    return Estimate(float(scores["psi"].mean()), float(np.sqrt(_variance_of_mean(scores["psi"], clusters))))


ESTIMANDS = {"atet": atet, "ate": ate}


def _variance_of_mean(values: Floats, clusters: Indices | None) -> float:
    """`clusters` are numbered from 0 without gaps."""
    if clusters is None:
        return float(np.var(values) / len(values))
    totals = np.bincount(clusters, values - values.mean())
    return float(len(totals) * np.var(totals, ddof=1) / len(values) ** 2)
