"""A treatment or an instrument as numbers, and the expectations that a user supplies."""

from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Mask
from replication.inputs.columns import TEXT, is_category, kind_of
from replication.inputs.rows import RowDesign, as_column, finite_vector

_WORDS = {"0": 0.0, "false": 0.0, "no": 0.0, "1": 1.0, "true": 1.0, "yes": 1.0}
# An expectation is on another scale if its mean is off by this many standard deviations and standard errors.
_OFF_SCALE_DEVIATIONS, _OFF_SCALE_ERRORS = 0.25, 5


def read_treatment(values: Any, name: str, used: Mask, binary: bool = False) -> Floats:
    """From 0/1, true/false or yes/no. Unless it must be `binary`, any other number is a dose."""
    column = as_column(values, name, len(used))
    allowed = "0/1, true/false or yes/no" + ("" if binary else ", or a numeric dose")
    if is_category(column) and not column.cat.ordered and column.nunique() > 2:
        raise ValueError(f"{name} has {column.nunique()} unordered categories, but must be {allowed}")
    if kind_of(column) == TEXT:
        column = _from_words(column, f"{name} must be {allowed}")
    treatment = finite_vector(column, name, len(used))
    lowest, highest = treatment[used].min(), treatment[used].max()
    if lowest == highest:
        raise ValueError(f"{name} is {lowest:g} in every row, so there is only one treatment arm")
    if binary and not is_binary(treatment[used]):
        raise ValueError(f"{name} must be {allowed}, but holds {np.setdiff1d(treatment[used], [0, 1])[0]:g}")
    return treatment


def is_binary(treatment: Floats) -> bool:
    return bool(((treatment == 0) | (treatment == 1)).all())


def _from_words(column: pd.Series, rule: str) -> pd.Series:
    numbers = column.astype("str").str.strip().str.lower().str.removesuffix(".0").map(_WORDS)
    if (unknown := numbers.isna() & column.notna()).any():
        raise ValueError(f"{rule}, but holds {column[unknown].iloc[0]!r}")
    return numbers


def read_expectation(given: Any, name: str, rows: int) -> Floats | None:
    """One number for each row, or one for all."""
    if given is None:
        return None
    return finite_vector(np.full(rows, given) if np.ndim(given) == 0 else given, name, rows)


def read_propensity(given: Any, treatment: Floats, name: str, rows: RowDesign) -> Floats | None:
    """E[treatment | X], which must be on the scale on which the treatment `name` is coded."""
    expected = read_expectation(given, f"{name}_hat", len(treatment))
    if expected is None:
        return None
    w, w_hat, weight = treatment[rows.used], expected[rows.used], rows.weight[rows.used]
    lowest, highest = w.min(), w.max()
    if ((w == lowest) | (w == highest)).all() and not ((w_hat >= lowest) & (w_hat <= highest)).all():
        raise ValueError(f"{name}_hat must lie between {lowest:g} and {highest:g}, the two values of {name}")
    gap = np.average(w - w_hat, weights=weight)
    error = np.linalg.norm(np.bincount(rows.cluster, weight * (w - w_hat - gap))) / weight.sum()
    if not is_binary(w) and abs(gap) > max(_OFF_SCALE_DEVIATIONS * w.std(), _OFF_SCALE_ERRORS * error):
        mean = np.average(w, weights=weight)
        raise ValueError(
            f"{name}_hat must be the expectation of {name} as it is coded, but its mean is {mean - gap:.3g} and "
            f"that of {name} is {mean:.3g}"
        )
    return expected
