"""Means over the replications, and how they compare with the paper's Tables 1 and 2."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from replication.frames import read_frame
from replication.studies.simulations import Results

CELL = ["design", "columns", "forest", "measure"]
COLUMN_FORESTS = ["columns", "seed"]
"""All other forests depend on classes alone."""
FALSE_ALARM_RATE = 0.01
"""At most this share of correct runs has any cell that disagrees with the paper."""
_CELLS, _REPLICATIONS = 30, 100  # the paper's
STANDARD_ERRORS = float(stdtrit(_REPLICATIONS - 1, 1 - FALSE_ALARM_RATE / (2 * _CELLS)))
"""Bonferroni's bound on the largest t statistic. It holds however the cells are correlated."""
_LAST_DIGIT = {1: 0.01, 2: 0.0001}  # as printed, by table


def summarise(replications: pd.DataFrame) -> pd.DataFrame:
    """The mean of each measure and its Monte Carlo standard error. The changes are paired, against class sampling."""
    draw = [replications[name] for name in ("replication", "design", "columns")]
    forest, changes = replications["forest"], {}
    for loss in ("mse", "regret"):
        losses = replications[f"{loss}_1"]
        baseline = losses.where(forest == "classes").groupby(draw).transform("max")
        changes[f"{loss}_change"] = (losses - baseline).where(~forest.isin([*COLUMN_FORESTS, "classes"]))
    long = replications.assign(**changes).melt(["replication", *CELL[:3]], var_name="measure").dropna()
    return (
        long.groupby(CELL, sort=False)["value"].agg(mean="mean", se="sem", replications="size").reset_index()
    )


def has_papers_design(results: Results) -> bool:
    settings = results.settings
    sizes = settings.training, settings.evaluation, settings.trees, sorted(settings.dimensions)
    return results.replications >= _REPLICATIONS and sizes == (3_000, 30_000, 2_000, [40, 100, 250, 500])


def beside_paper(summary: pd.DataFrame, published: Path) -> pd.DataFrame:
    """Each published cell, ours if we have it, and whether they agree."""
    paper = read_frame(published / "monte_carlo.csv").rename(columns={"mean": "paper", "se": "paper_se"})
    cells = paper.merge(summary[summary["design"] == "paper"], how="left", on=CELL[1:])
    rounding_variance = cells["table"].map(_LAST_DIGIT) ** 2 / 12
    tolerance = STANDARD_ERRORS * np.sqrt(cells["se"] ** 2 + cells["paper_se"] ** 2 + rounding_variance)
    return cells.assign(tolerance=tolerance, agrees=(cells["mean"] - cells["paper"]).abs() <= tolerance)


def printed(measure: str, mean: float, se: float) -> str:
    decimals = 1 if measure == "coverage" else 2 if measure.startswith("sr_") else 4
    error = f"{se:.3f}" if decimals == 2 and 0.0005 <= se < 0.005 else f"{se:.{decimals}f}"
    return f"{mean:z.{decimals}f}" + ("" if np.isnan(se) else f" ({error})")
