"""How far the arms differ in each covariate, before and after weighting by α."""

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inference.assignment import Assignment
from replication.inference.grouping import numeric_table
from replication.inference.record import ScoreRecord
from replication.inference.tables import stacked


def balance(record: ScoreRecord, target: str) -> pd.DataFrame:
    """Of each contrast, in the covariates' own units."""
    numbers = numeric_table(record.table()[record.rows.used])
    gaps = {
        arm: differences(numbers, splits[0].assignment, record.alpha(arm, target)).dropna()
        for arm, splits in record.contrasts.items()
    }
    return stacked(gaps)


def differences(numbers: pd.DataFrame, rows: Assignment, alpha: Floats) -> pd.DataFrame:
    """Each column's mean among the treated less that among the controls, in standard deviations.

    For a dose, its correlations with the dose and with α. Missing values are left out.
    """
    bounded = numbers / numbers.abs().max()  # so that squares cannot overflow

    def means(table: pd.DataFrame, weight: Floats) -> pd.Series:
        return (weight @ table.fillna(0)) / (weight @ table.notna().astype(float))

    def correlations(values: Floats) -> pd.Series:
        centred, columns = values - rows.weight @ values, bounded - means(bounded, rows.weight)
        spreads = np.sqrt((rows.weight @ centred**2) * means(columns**2, rows.weight))
        return means(columns.mul(centred, axis=0), rows.weight) / spreads

    def gaps(weight: Floats) -> pd.Series:
        control, treated = (means(bounded, arm * weight) for arm in rows.arms)
        return (treated - control) / bounded.std()

    if rows.dose:
        return pd.DataFrame({"before": correlations(rows.treatment), "after": correlations(alpha)})
    return pd.DataFrame({"before": gaps(rows.weight), "after": gaps(rows.weight * alpha)})
