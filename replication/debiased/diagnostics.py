"""How well α balances the arms."""

import pandas as pd

from replication.arrays import Floats


def measure_balance(
    scaled: pd.DataFrame, treatment: Floats, weight: Floats, balancing: Floats
) -> pd.DataFrame:
    """Each covariate's mean among the treated less that among the controls, in standard deviations."""

    def difference(weights: Floats) -> pd.Series:
        treated, controls = treatment * weights, (1 - treatment) * weights
        return (treated / treated.sum() - controls / controls.sum()) @ scaled

    return pd.DataFrame({"before": difference(weight), "after": difference(weight * balancing)})
