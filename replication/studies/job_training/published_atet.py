"""The study's estimate, with its published standard error."""

import numpy as np

from replication.files import Columns
from replication.inference.estimate import Estimate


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
