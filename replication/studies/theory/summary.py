"""Means over the replications, beside what Theorem 1 predicts."""

import numpy as np
import pandas as pd

MEASURES = ["weight_1", "weight_2", "disagreement", "regret_1", "regret_2"]
POINT = ["rule", "columns"]


def summarise(replications: pd.DataFrame) -> pd.DataFrame:
    """For each rule and number of columns, the means and their standard errors.

    `predicted_h` is 1 − exp(−κ·d), where κ is the index and d is the failure paths' depth over log(s/k). Their
    product is the inclusion probability times that depth.
    """
    points = replications.drop(columns="replication").groupby(POINT, sort=False)
    summary = points.mean().join(points[MEASURES].sem().add_suffix("_se")).reset_index()
    for h in (1, 2):
        offers = summary["inclusion"] * summary[f"depth_{h}"]
        summary[f"d_{h}"], summary[f"predicted_{h}"] = offers / summary["index"], -np.expm1(-offers)
    return summary
