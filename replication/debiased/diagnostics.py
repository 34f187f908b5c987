"""Whether the arms overlap, and how well α balances them."""

import warnings

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.forest.regression import RegressionForest

# A row has no counterpart if the other arm is this much rarer near it than in the whole sample.
_RARE = 0.02
_WARN_SHARE, _REFUSE_SHARE = 0.1, 0.5


def measure_overlap(
    estimand: str, covariates: pd.DataFrame, treatment: Floats, n_jobs: int | None, seed: int
) -> dict[str, float]:
    """From the out-of-bag propensities of an honest forest, which play no part in the estimate."""
    forest = RegressionForest(
        honest=True, n_estimators=100, ci_group_size=1, n_jobs=n_jobs, random_state=seed, verbose=False
    )
    propensity = np.clip(forest.fit(covariates, treatment).oob_prediction_, 0, 1)
    share, treated = treatment.mean(), treatment == 1
    alone = np.where(treated, 1 - propensity < _RARE * (1 - share), propensity < _RARE * share)
    unsupported = float(alone[treated].mean() if estimand == "atet" else alone.mean())
    finding = (
        f"{unsupported:.0%} of the {'treated' if estimand == 'atet' else 'rows'} have next to no similar row in the "
        f"other arm. The covariate that best separates the arms is {forest.importance().idxmax()!r}"
    )
    if unsupported > _REFUSE_SHARE:
        remedy = "Trim the sample" + (", or estimate the ATET" if estimand == "ate" else "")
        raise ValueError(f"no overlap: {finding}. {remedy}")
    if unsupported > _WARN_SHARE:
        warnings.warn(f"weak overlap: {finding}", stacklevel=3)
    return {
        "lowest_propensity": float(propensity.min()),
        "highest_propensity": float(propensity.max()),
        "share_without_counterpart": unsupported,
    }


def measure_balance(estimand: str, scaled: pd.DataFrame, treatment: Floats, alpha: Floats) -> pd.DataFrame:
    """Each covariate's mean among the treated less that among the controls, in standard deviations."""

    def difference(treated_weights: Floats, control_weights: Floats) -> pd.Series:
        return (treated_weights / treated_weights.sum() - control_weights / control_weights.sum()) @ scaled

    treated_weights = treatment if estimand == "atet" else treatment * alpha
    return pd.DataFrame(
        {
            "before": difference(treatment, 1 - treatment),
            "after": difference(treated_weights, (1 - treatment) * alpha),
        }
    )
