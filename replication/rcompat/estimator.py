"""The original forest as a scikit-learn regressor."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from replication.arrays import Floats
from replication.inputs.columns import as_doubles
from replication.inputs.covariates import read_covariates
from replication.inputs.estimator import TableReader
from replication.inputs.options import checked_random_state, tree_count, whole_number
from replication.inputs.rows import finite_vector, shared_index
from replication.rcompat.forest import OriginalForest
from replication.rcompat.generator import r_generator

MAX_ROWS = 1_000_000
MAX_COLUMNS = 100_000
# Beyond this, sums of squares or midpoints could overflow.
MAX_MAGNITUDE = 1e140


class PaperForest(RegressorMixin, TableReader):
    """The regression forest of R's randomForest 4.6-14, bit for bit, with double-precision sums.

    It repeats that version's defect, which puts unrelated rows into some leaves where many outcomes are
    equal. Use it to reproduce published numbers, and `RegressionForest` for anything else.

    Parameters
    ----------
    n_estimators : int, default=500
        R's `ntree`.
    max_features : int or None, default=None
        R's `mtry`. None is a third of the columns, rounded down, and at least one.
    random_state : int, RandomState or None, default=None
        An integer is the argument of R's `set.seed`. A RandomState is advanced in place.

    Attributes
    ----------
    max_features_ : int
        The number of columns drawn at each node.
    stray_rows_ : ndarray of shape (n_estimators,)
        For each tree, the number of leaves that the defect filled with an unrelated row.
    """

    def __init__(
        self, *, n_estimators: int = 500, max_features: int | None = None, random_state: Any = None
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        trees = tree_count(self.n_estimators)
        shared_index(X=X, y=y)
        covariates = read_covariates(X)
        rows, columns = len(covariates.table), len(covariates.columns)
        if rows > MAX_ROWS or columns > MAX_COLUMNS:
            raise ValueError(
                f"X may have {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; got {rows:,} × {columns:,}."
            )
        matrix, outcome = (
            _complete_matrix(covariates.columns, covariates.layout.names),
            finite_vector(y, "y", rows),
        )
        for name, values in {"X": matrix, "y": outcome}.items():
            if max(-values.min(), values.max()) > MAX_MAGNITUDE:
                raise ValueError(f"{name} must lie within ±{MAX_MAGNITUDE:g}; rescale it.")
        mtry = whole_number(
            max(columns // 3, 1) if self.max_features is None else self.max_features, "max_features", 1
        )
        if mtry > columns:
            raise ValueError(f"max_features must be at most the {columns} columns of X, got {mtry}")
        seed = self.random_state
        generator = r_generator(int(seed)) if isinstance(seed, Integral) else checked_random_state(seed)
        self._forest = OriginalForest(trees, mtry, generator).fit(matrix, outcome)
        self._remember_layout(covariates)
        self.max_features_, self.stray_rows_ = mtry, self._forest.stray_rows.copy()
        return self

    def predict(self, X: Any) -> Floats:
        columns = self._columns(X)
        return self._forest.predict(_complete_matrix(columns, self._layout.names))


def _complete_matrix(columns: list[Any], names: list[Any]) -> Floats:
    matrix = np.column_stack([as_doubles(column) for column in columns])
    if not (finite := np.isfinite(matrix).all(axis=0)).all():
        raise ValueError(
            f"column {names[finite.argmin()]!r} has missing (NaN) or infinite values, which R's forest does not take"
        )
    return matrix
