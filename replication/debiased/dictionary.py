"""The dictionary b(w, x) = (1, w, x, w·x), on which both the Riesz representer and the outcome are learned."""

from collections.abc import Sequence

import numpy as np

from replication.arrays import Floats


def dictionary(treatment: Floats | float, covariates: Floats) -> Floats:
    ones = np.ones((len(covariates), 1))
    w = ones * np.reshape(treatment, (-1, 1))
    return np.hstack([ones, w, covariates, w * covariates])


def dictionary_names(covariates: Sequence[str], treatment: str = "treatment") -> list[str]:
    return ["intercept", treatment, *covariates, *(f"{treatment}*{name}" for name in covariates)]


def counterfactual_stack(covariates: Floats) -> Floats:
    """b(0, X) above b(1, X). Every observed row b(W, X) is one of these, so they have the same classes."""
    return np.vstack([dictionary(0.0, covariates), dictionary(1.0, covariates)])
