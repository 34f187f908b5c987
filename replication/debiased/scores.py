"""The table of orthogonal scores, in the form of Chernozhukov, Newey and Singh (2022)."""

import numpy as np

from replication.arrays import Floats
from replication.debiased.crossfit import Predictions
from replication.files import Columns


def score_table(
    treatment: Floats, outcome: Floats, predictions: Predictions, alpha: Floats, estimand: str = "atet"
) -> Columns:
    """Each row's ψ = m(γ) + α·(Y − γ(W, X)), beside its parts.

    The ATET's m and α concern only the part that is not observed, E[W·γ(0, X)]. For a derivative, each row's γ(0, X)
    and γ(1, X) lie on the tangent at its own dose.
    """
    (m0, m1), dose = predictions, estimand == "derivative"
    observed = m0 + treatment * (m1 - m0) if dose else np.where(treatment == 1, m1, m0)
    return {
        "treatment": treatment if dose else treatment.astype(int),
        "outcome": outcome,
        "m_observed": observed,
        "m0": m0,
        "m1": m1,
        "contrast": m1 - m0,
        "alpha": alpha,
        "psi": (treatment * m0 if estimand == "atet" else m1 - m0) + alpha * (outcome - observed),
    }
