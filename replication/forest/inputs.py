"""Checks on what a forest is given besides X."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Vector = NDArray[np.float64]


def finite_vector(values: Any, name: str, rows: int) -> Vector:
    """One finite number for each row."""
    if values is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None")
    raw = values if isinstance(values, pd.Series) else np.asarray(values)
    if raw.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    try:
        if isinstance(raw, pd.Series):
            raw = raw.astype(object).to_numpy(na_value=np.nan) if raw.hasnans else raw.to_numpy()
        vector = np.array(raw, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numeric: {error}") from None
    if vector.shape == (rows, 1):
        from sklearn.utils import column_or_1d  # slow to import, and `replication classes` does without

        vector = column_or_1d(vector, warn=True)
    if vector.shape != (rows,):
        raise ValueError(
            f"{name} must have one value for each of the {rows:,} rows, but has shape {vector.shape}"
        )
    bad = np.flatnonzero(~np.isfinite(vector))
    if len(bad):
        raise ValueError(
            f"{name} is missing (NaN) or infinite in {len(bad):,} rows, first at position {bad[0]}"
        )
    return vector


def check_same_index(X: Any, **others: Any) -> None:
    """Rows are matched by position, so pandas objects that hold the same rows in another order are a mistake."""
    if not isinstance(X, pd.DataFrame):
        return
    for name, other in others.items():
        if (
            not isinstance(other, pd.Series | pd.DataFrame)
            or len(other) != len(X)
            or other.index.equals(X.index)
        ):
            continue
        if other.index.isin(X.index).all():
            raise ValueError(
                f"{name} has the index of X in another order. Align it with {name}.loc[X.index], or pass "
                f"{name}.to_numpy() to match rows by position"
            )


def sample_weights(values: Any, rows: int) -> Vector:
    """Non-negative weights, scaled to a mean of one."""
    if values is None:
        return np.ones(rows)
    weights = finite_vector(values, "sample_weight", rows)
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in {(weights < 0).sum():,} rows")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row")
    weights /= weights.max()
    return weights / weights.mean()


def sampling_units(clusters: Any, weights: Vector) -> NDArray[np.uint32]:
    """Number the rows, or their clusters, from 1 in order of appearance. Rows of weight zero get 0."""
    rows = len(weights)
    if clusters is None:
        return np.where(weights > 0, np.cumsum(weights > 0), 0).astype(np.uint32)
    if np.shape(clusters) != (rows,):
        raise ValueError(
            f"clusters must have one label for each of the {rows:,} rows, but has shape {np.shape(clusters)}"
        )
    labels = pd.factorize(pd.Series(clusters))[0]
    if (labels < 0).any():
        raise ValueError(f"clusters is missing in {(labels < 0).sum():,} rows")
    units = np.zeros(rows, np.uint32)
    units[weights > 0] = pd.factorize(labels[weights > 0])[0] + 1
    return units


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value)


def share(value: Any, name: str, most: float = 1.0, zero: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (0 < number <= most or (zero and number == 0)):
        raise ValueError(f"{name} must be a number in {'[' if zero else '('}0, {most:g}], got {value!r}")
    return float(value)


def one_of(value: Any, name: str, options: tuple[Any, ...]) -> Any:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")
    return value
