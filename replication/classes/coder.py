"""What `SplitClasses` and the forests share: reading X, and remembering its classes."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from replication.classes.coding import Member, fit_coding, place_rows
from replication.classes.columns import Source, as_table, describe_sources, numeric_columns
from replication.threads import Workers


class ClassCoder(BaseEstimator):
    """The fitted state is kept as plain tuples, so that pickles do not depend on this package's helpers."""

    groups_: list[list[Hashable]]

    def _fit_positions(self, X: Any, certify: Any, by_class: bool, workers: Workers) -> NDArray[np.int32]:
        table = as_table(X)
        validate_data(self, table, skip_check_array=True)
        sources = describe_sources(table)
        self._sources = [tuple(source) for source in sources]
        self._labelled = isinstance(table, pd.DataFrame)
        columns = numeric_columns(table, sources)
        if certify is not None:
            further = self._columns(certify, "certify")
            columns = [np.concatenate(pair) for pair in zip(columns, further, strict=True)]
        names = [name for source in sources for name in source.names]
        coding, positions = fit_coding(columns, names, len(table), by_class, workers)
        self._coding: list[list[Any]] = [[tuple(member) for member in members] for members in coding]
        self.groups_ = [[member.name for member in members] for members in coding]
        return positions

    def _positions(self, X: Any, workers: Workers) -> NDArray[np.int32]:
        check_is_fitted(self)
        coding = [[Member._make(member) for member in members] for members in self._coding]
        return place_rows(coding, self._columns(X, "X"), workers)

    def _columns(self, X: Any, argument: str) -> list[NDArray[Any]]:
        table = as_table(X, argument)
        sources = [Source._make(source) for source in self._sources]
        validate_data(self, table, skip_check_array=True, reset=False)
        # scikit-learn compares names only if they are strings.
        names = [source.name for source in sources]
        if self._labelled and isinstance(table, pd.DataFrame) and list(table.columns) != names:
            raise ValueError(f"{argument} has the columns {list(table.columns)}, but fit was given {names}")
        return numeric_columns(table, sources)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
