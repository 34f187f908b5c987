"""The original forest as a scikit-learn regressor."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from replication.rcompat.forest import OriginalForest
from replication.rcompat.generator import r_generator

MAX_ROWS = 1_000_000
MAX_COLUMNS = 100_000
# Beyond this, sums of squares or midpoints could overflow.
MAX_MAGNITUDE = 1e140


class PaperForest(RegressorMixin, BaseEstimator):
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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        matrix, outcome = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        rows, columns = matrix.shape
        if rows > MAX_ROWS or columns > MAX_COLUMNS:
            raise ValueError(
                f"X may have {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; got {rows:,} × {columns:,}."
            )
        outcome = outcome.astype(np.float64)
        for name, values in {"X": matrix, "y": outcome}.items():
            if max(-values.min(), values.max()) > MAX_MAGNITUDE:
                raise ValueError(f"{name} must lie within ±{MAX_MAGNITUDE:g}; rescale it.")
        mtry = max(columns // 3, 1) if self.max_features is None else self.max_features
        self.max_features_ = int(check_scalar(mtry, "max_features", Integral, min_val=1, max_val=columns))
        seed = self.random_state
        generator = r_generator(int(seed)) if isinstance(seed, Integral) else check_random_state(seed)
        self._forest = OriginalForest(int(self.n_estimators), self.max_features_, generator).fit(
            matrix, outcome
        )
        self.stray_rows_ = self._forest.stray_rows
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self._forest.predict(validate_data(self, X, dtype=np.float64, reset=False))
