"""What `SplitClasses` and the forests share: remembering the classes of X."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from replication.classes.coding import Coarsening, fit_coding
from replication.classes.placing import check_coarsenings, place_rows
from replication.classes.restoring import source_of
from replication.compiled.threads import Workers
from replication.inputs.covariates import Covariates
from replication.inputs.estimator import TableReader


class ClassReader(TableReader):
    """Reads rows as their positions in the split classes."""

    _coarsenings: Sequence[Coarsening] = ()

    def _fit_positions(self, covariates: Covariates, by_class: bool, workers: Workers) -> NDArray[np.int32]:
        self._remember_layout(covariates)
        self._coding, self._coarsenings, positions = fit_coding(covariates, by_class, workers)
        return positions

    @property
    def groups_(self) -> list[list[Hashable]]:
        """The names of each split class's columns."""
        if "_coding" not in vars(self):  # `fit` itself needs the names
            check_is_fitted(self)
        return [[member.name for member in members] for members in self._coding]

    @property
    def coarsenings_(self) -> dict[Hashable, Hashable]:
        """Each column that is left out as a coarsening, with the column that absorbs it."""
        check_is_fitted(self)
        return {
            member.name: self._coding[label][0].name
            for members, label, _ in self._coarsenings
            for member in members
        }

    def source_column(self, label: int) -> Hashable:
        """The name in X of the first column behind `groups_[label]`."""
        check_is_fitted(self)
        return source_of(self._coding[label][0], self._layout)[0].name

    def _positions(self, X: Any, workers: Workers) -> NDArray[np.int32]:
        columns = self._columns(X)
        positions = place_rows(self._coding, columns, workers)
        check_coarsenings(self._coding, self._coarsenings, columns, positions)
        return positions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
