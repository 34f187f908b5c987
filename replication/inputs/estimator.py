"""The base of the estimators that predict for new rows."""

from typing import Any

from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from replication.inputs.covariates import Covariates, as_table
from replication.stored.estimator import StoredEstimator


class TableReader(StoredEstimator):
    """Reads new rows as it read those at fit."""

    def _remember_layout(self, covariates: Covariates) -> None:
        validate_data(self, covariates.table, skip_check_array=True)
        self._layout = covariates.layout

    def _columns(self, X: Any) -> list[NDArray[Any]]:
        check_is_fitted(self)
        table = as_table(X)
        validate_data(self, table, skip_check_array=True, reset=False)
        return self._layout.columns(table)
