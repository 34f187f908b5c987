"""What `SplitClasses` and the forests share: remembering the classes of X."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replication.classes.coding import fit_coding, place_rows
from replication.compiled.threads import Workers
from replication.inputs.covariates import Covariates
from replication.inputs.estimator import TableReader


class ClassReader(TableReader):
    """Reads rows as their positions in the split classes."""

    groups_: list[list[Hashable]]

    def _fit_positions(self, covariates: Covariates, by_class: bool, workers: Workers) -> NDArray[np.int32]:
        self._remember_layout(covariates)
        names, rows = covariates.layout.names, len(covariates.table)
        self._coding, positions = fit_coding(covariates.columns, names, rows, by_class, workers)
        self.groups_ = [[member.name for member in members] for members in self._coding]
        return positions

    def _positions(self, X: Any, workers: Workers) -> NDArray[np.int32]:
        columns = self._columns(X)
        return place_rows(self._coding, columns, workers)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
