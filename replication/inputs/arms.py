"""A treatment with several labelled arms, and propensities that a user supplies for them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices, Mask
from replication.inputs.rows import as_column
from replication.inputs.treatment import read_expectation

MOST_ARMS = 20
_BASELINE_WORDS = ("control", "placebo", "none", "untreated", "baseline", "no", "false")


def read_arms(values: Any, used: Mask, baseline: Any, name: str = "w") -> tuple[list[Any], Indices]:
    """The arms' names with the baseline first, and each row's place among them. Unused rows get the baseline."""
    column = as_column(values, name, len(used))
    if column.hasnans:
        raise ValueError(f"{name} is missing in {column.isna().sum():,} rows")
    names = column[used].astype("category").cat.remove_unused_categories().cat.categories.tolist()
    if len(names) == 1:
        raise ValueError(f"{name} is {names[0]!r} in every row, so there is only one treatment arm")
    if len(names) > MOST_ARMS:
        raise ValueError(
            f"{name} has {len(names):,} arms, and the limit is {MOST_ARMS}. A dose needs a CausalForest"
        )
    if baseline is None:
        baseline = next((arm for arm in names if str(arm).strip().lower() in _BASELINE_WORDS), names[0])
    if np.ndim(baseline) or baseline not in names:
        raise ValueError(f"baseline must be one of the arms {names}, got {baseline!r}")
    names.insert(0, names.pop(names.index(baseline)))
    return names, np.where(used, pd.Index(names).get_indexer(column), 0)


def read_arm_propensities(given: Any, names: list[Any], arm: Indices, used: Mask) -> Floats | None:
    """Rows by arms, from a dict or a table that names each arm."""
    if given is None:
        return None
    if not isinstance(given, Mapping | pd.DataFrame) or set(given) != set(names):
        raise ValueError(f"w_hat must be a dict or a DataFrame with an entry for each of the arms {names}")
    chances = np.column_stack(
        [np.asarray(read_expectation(given[name], "w_hat", len(arm))) for name in names]
    )
    if (chances < 0).any() or not np.allclose(chances.sum(axis=1), 1, atol=0.02):
        raise ValueError("w_hat must hold probabilities that add up to one in every row")
    if (never := (chances[used] == 0).any(axis=0)).any():
        raise ValueError(
            f"no overlap: w_hat says that some rows cannot get {names[never.argmax()]!r}. Leave them out"
        )
    return chances / chances.sum(axis=1, keepdims=True)
