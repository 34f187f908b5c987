"""What the paper's text says about the job-training study, recomputed in the paper's own precision."""

from pathlib import Path

import pandas as pd

from replication.frames import read_frame
from replication.studies.job_training.tables import CASE, table3

NOT_COMPUTED = "not computed"


def claim_table(estimates: pd.DataFrame, comparisons: pd.DataFrame, published: Path) -> pd.DataFrame:
    """Each claim's `name`, its wording, the `paper`'s value and `ours`, over the cases that were run."""
    claims = read_frame(published / "claims.csv", dtype=str)
    ours = _our_values(estimates, comparisons, read_frame(published / "cns_estimates.csv"))
    return claims.assign(ours=claims["name"].map(ours))


def distance_from_cns(estimates: pd.DataFrame, cns: pd.DataFrame) -> pd.Series:
    """How far each full-dictionary ATET lies from the published one, in published standard errors."""
    full = estimates[estimates["variant"] == "full"].drop_duplicates(CASE)
    paired = full.merge(cns, on=CASE, suffixes=("", "_cns")).set_index(CASE)
    return (paired["atet"] - paired["atet_cns"]).abs() / paired["se_cns"]


def _our_values(estimates: pd.DataFrame, comparisons: pd.DataFrame, cns: pd.DataFrame) -> dict[str, str]:
    reduced = comparisons[comparisons["variant"].str.startswith("reduced")]
    canonical = comparisons[comparisons["variant"] == "canonical_reduced"]
    seeds = comparisons[comparisons["variant"] == "full"].groupby(CASE)
    is_canonical = estimates["variant"].str.startswith("canonical")
    columns = estimates.groupby(CASE)["columns"]
    removed = columns.max() - columns.min()
    cells = table3(estimates, comparisons)
    rates = cells[["default_sign_changes", "fixed_sign_changes", "seed_sign_changes_max"]].dropna()
    return {
        "near_cns": _all(distance_from_cns(estimates, cns) <= 0.10),
        "columns_removed": _range(removed[removed > 0], 0),
        "sign_changes": _range(reduced["sign_changes"], 1),
        "treated_sign_changes": _range(reduced["treated_sign_changes"], 1),
        "seed_sign_changes": _range(seeds["sign_changes"].mean(), 1),
        "treated_seed_sign_changes": _range(seeds["treated_sign_changes"].mean(), 1),
        "above_seed_noise": _all(rates.iloc[:, :2].min(axis=1) > rates["seed_sign_changes_max"]),
        "changes": _range(reduced["change"].abs(), 0),
        "positive": _all(estimates.loc[~is_canonical, "atet"] > 0),
        "significance_kept": _all(~reduced["significance_changes"].astype(bool)),
        "canonical_changes": _range(canonical["change"].abs(), 0),
        "canonical_sign_changes": _range(canonical["sign_changes"], 1),
        "canonical_positive": _all(estimates.loc[is_canonical, "atet"] > 0),
        "canonical_significance_kept": _all(~canonical["significance_changes"].astype(bool)),
    }


def _range(values: pd.Series, decimals: int) -> str:
    return f"{values.min():.{decimals}f} to {values.max():.{decimals}f}" if len(values) else NOT_COMPUTED


def _all(holds: pd.Series) -> str:
    if holds.empty:
        return NOT_COMPUTED
    return "yes" if holds.all() else f"no ({holds.sum()} of {len(holds)})"
