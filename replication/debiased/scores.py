"""Orthogonal scores, and the estimates and standard errors that follow from them."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.debiased.crossfit import Predictions
from replication.files import Columns

Array = NDArray[np.float64]
CRITICAL_VALUE = NormalDist().inv_cdf(0.975)


class Effect(NamedTuple):
    estimate: float
    se: float

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        return self.estimate - CRITICAL_VALUE * self.se, self.estimate + CRITICAL_VALUE * self.se


def score_table(treatment: Array, outcome: Array, predictions: Predictions, alpha: Array) -> Columns:
    """Each row's ψ = W·γ(0, X) + α·(Y − γ(W, X)), the score of E[W·γ(0, X)], beside its parts."""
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
        "psi": treatment * m0 + alpha * (outcome - observed),
    }


def atet(scores: Columns) -> Effect:
    """(mean(WY) − mean(ψ)) / mean(W), with the delta method's standard error.

    As in Chernozhukov, Newey and Singh, covariances that involve ψ divide by n, and the others by n − 1.
    """
    treatment, psi, size = scores["treatment"], scores["psi"], len(scores["psi"])
    share = treatment.mean()
    estimate = (np.mean(treatment * scores["outcome"]) - psi.mean()) / share
    treated_part = treatment * (scores["outcome"] - estimate) / share
    variance = np.var(treated_part - psi / share) + np.var(treated_part) / (size - 1)
    return Effect(float(estimate), float(np.sqrt(variance / size)))
