"""The regressors of a projection."""

from typing import Any

import numpy as np
import pandas as pd

from replication.arrays import Floats, Mask
from replication.errors import NotIdentifiedError
from replication.inputs.columns import (
    TEXT,
    as_doubles,
    as_numbers,
    from_arrow,
    is_arrow,
    is_category,
    kind_of,
    plain,
)
from replication.inputs.rows import finite_vector


def with_intercept(A: Any, used: Mask) -> pd.DataFrame:
    """An intercept and the columns of A, in the used rows. Categories become indicators, without the first.

    A missing value becomes the column's mean, or its first category, beside an indicator.
    """
    columns: list[tuple[Any, Floats]] = []
    if A is not None:
        A = from_arrow(A) if is_arrow(A) else A
        table = pd.DataFrame(A)
        if not hasattr(A, "columns") and getattr(A, "name", None) is None:
            table = table.add_prefix("a")
        if len(table) != len(used):
            raise ValueError(
                f"A must have one row for each of the {len(used):,} rows, but has {len(table):,}"
            )
        gaps: list[Mask] = []
        for name, column in table[used].items():
            columns += _regressors(plain(column))
            missing = column.isna().to_numpy()
            if missing.any() and not any((missing == earlier).all() for earlier in gaps):
                gaps.append(missing)
                columns.append((f"{name} is missing", missing * 1.0))
    names = [name for name, _ in columns]
    matrix = np.column_stack([np.ones(used.sum()), *(values for _, values in columns)])
    return pd.DataFrame(matrix, columns=["(intercept)" if "intercept" in names else "intercept", *names])


def _regressors(column: pd.Series) -> list[tuple[Any, Floats]]:
    kind = kind_of(column)
    if kind == TEXT or is_category(column):
        levels = column.astype("category").cat.remove_unused_categories()
        indicators = pd.get_dummies(levels, drop_first=True, dtype=float)
        return [(f"{column.name}={level}", values.to_numpy()) for level, values in indicators.items()]
    values = pd.Series(as_doubles(as_numbers(column, kind)))
    return [
        (
            column.name,
            finite_vector(values.fillna(values.mean()), f"column {column.name!r} of A", len(values)),
        )
    ]


def unit_columns(design: pd.DataFrame, weight: Floats) -> tuple[Floats, Floats]:
    """The columns over their lengths, so that their units cannot pass for collinearity, and those lengths."""
    lengths = np.sqrt(np.average(design.to_numpy() ** 2, axis=0, weights=weight))
    matrix = design.to_numpy() / np.where(lengths > 0, lengths, 1)
    if len(matrix) <= matrix.shape[1]:
        raise NotIdentifiedError(f"too few rows: {len(matrix)} for {matrix.shape[1]} coefficients")
    independent = np.abs(np.diag(np.linalg.qr(matrix * (weight > 0)[:, None], mode="r"))) > 1e-9 * np.sqrt(
        len(matrix)
    )
    if not independent.all():
        raise ValueError(f"column {design.columns[~independent][0]!r} is collinear with the ones before it")
    return matrix, lengths
