"""Orthogonal scores, and the estimates and standard errors that follow from them."""

from functools import partial

import numpy as np

from replication.arrays import Floats, Indices
from replication.debiased.crossfit import Predictions
from replication.files import Columns
from replication.inference.estimate import Estimate
from replication.inference.variance import Moments, solve_average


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


def atet(scores: Columns) -> Estimate:
    """The job-training study's (mean(WY) − mean(ψ)) / mean(W), with its published standard error.

    As in Chernozhukov, Newey and Singh, covariances that involve ψ divide by n, and the others by n − 1. That makes
    the standard error depend on the level of Y, so nothing else uses it.
    """
    treatment, psi, size = scores["treatment"], scores["psi"], len(scores["psi"])
    share = treatment.mean()
    estimate = (np.mean(treatment * scores["outcome"]) - psi.mean()) / share
    treated_part = treatment * (scores["outcome"] - estimate) / share
    variance = float(np.var(treated_part - psi / share) / size) + np.var(treated_part) / (size - 1) / size
    return Estimate(float(estimate), float(np.sqrt(variance)))


def balancing_weights(estimand: str, treatment: Floats, alpha: Floats) -> Floats:
    """The factor of each row's error in the effect. The ATET's α only imputes the treated's untreated outcomes."""
    return treatment - alpha if estimand == "atet" else alpha


def average_effect(
    estimand: str, scores: Columns, clusters: Indices | None = None, weight: Floats | float = 1.0
) -> Estimate:
    treatment = scores["treatment"]
    masses = weight * (treatment * 1.0 if estimand == "atet" else np.ones(len(treatment)))
    reach = weight * balancing_weights(estimand, treatment, scores["alpha"])
    totals = masses * scores["contrast"] + reach * (scores["outcome"] - scores["m_observed"])
    return solve_average(Moments(totals, masses, reach, clusters))


TARGETS = {"atet": "treated", "ate": "all"}
ESTIMANDS = {estimand: partial(average_effect, estimand) for estimand in TARGETS}
