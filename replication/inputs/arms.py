"""A treatment with several labelled arms, and propensities that a user supplies for them."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Indices, Mask
from replication.inputs.rows import as_column
from replication.inputs.treatment import read_expectation

MOST_ARMS = 20
_BASELINE = re.compile(
    r"controls?|ctrl|comparison|placebo|sham|none|nothing|untreated|baseline|no|false|0( 0+)?|status quo"
    r"|(no|not|non) (treatment|treated|intervention)|(usual|standard( of)?) care|(treatment|business) as usual"
    r"|wait(ing)? ?list( control)?"
)
_FILLERS = ("the", "pure", "group", "arm", "condition")


def named_like_baselines(names: Sequence[Any]) -> list[Any]:
    """The arms called "Control group", "placebo" or 0, say. Failing those, the "non-smoker" beside "smoker"."""
    words = {name: _telling_words(name) for name in names}
    found = [name for name in names if _BASELINE.fullmatch(words[name])]
    if found or len(names) != 2:
        return found
    negations = [re.compile(f"(no|not|non|un|without) ?{re.escape(text)}") for text in words.values()]
    return [name for name in names if any(negation.fullmatch(words[name]) for negation in negations)]


def _telling_words(name: Any) -> str:
    unnumbered = re.sub(r"^\W*\d+[.:)\]_] ?(?=[^\W\d])", "", str(name).casefold())  # as in "1. Control"
    return " ".join(word for word in re.findall(r"[^\W_]+", unnumbered) if word not in _FILLERS)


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
        likely = named_like_baselines(names)
        baseline = (likely or names)[0]
        if len(likely) != 1:
            warnings.warn(
                f"it is not clear which of the arms {names} is the baseline, so effects are against {baseline!r}. "
                "Name it with baseline=",
                stacklevel=3,
            )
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
