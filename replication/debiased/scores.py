"""Orthogonal scores, and the estimates and standard errors that follow from them."""

import numpy as np

from replication.arrays import Floats
from replication.debiased.crossfit import Predictions
from replication.debiased.estimands import ATET, Estimand
from replication.files import Columns
from replication.inference.estimate import Estimate


def score_table(
    treatment: Floats, outcome: Floats, predictions: Predictions, alpha: Floats, estimand: Estimand = ATET
) -> Columns:
    """Each row's ψ = m(γ) + α·(Y − γ(W, X)), beside its parts."""
    m0, m1 = predictions
    observed = estimand.observed(treatment, m0, m1)
    return {
        "treatment": treatment if estimand.dose else treatment.astype(int),
        "outcome": outcome,
        "m_observed": observed,
        "m0": m0,
        "m1": m1,
        "contrast": m1 - m0,
        "alpha": alpha,
        "psi": estimand.functional(treatment, m0, m1) + alpha * (outcome - observed),
    }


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
