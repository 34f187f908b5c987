"""How well α balances the arms."""

import pandas as pd

from replication.arrays import Floats


def measure_balance(
    scaled: pd.DataFrame, treatment: Floats, weight: Floats, balancing: Floats, dose: bool
) -> pd.DataFrame:
    """Each covariate's mean among the treated less that among the controls, in standard deviations.

    For a dose, its correlations with the dose and with the weights.
    """
    if dose:
        before, after = (_correlations(scaled, values, weight) for values in (treatment, balancing))
        return pd.DataFrame({"before": before, "after": after})

    def difference(weights: Floats) -> pd.Series:
        treated, controls = treatment * weights, (1 - treatment) * weights
        return (treated / treated.sum() - controls / controls.sum()) @ scaled

    return pd.DataFrame({"before": difference(weight), "after": difference(weight * balancing)})


def _correlations(scaled: pd.DataFrame, values: Floats, weight: Floats) -> pd.Series:
    share = weight / weight.sum()
    centred, columns = values - share @ values, scaled - share @ scaled
    return (share * centred) @ columns / ((share @ centred**2) * (share @ columns**2)) ** 0.5
