"""What all the forests have in common: what can be asked of the grown trees."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats
from replication.engine.ensemble import require_trees
from replication.engine.routing import Positions
from replication.engine.weights import forest_weights
from replication.forest.fitted import FittedForest
from replication.forest.reader import TrainingReader
from replication.inputs.options import one_of


class BaseForest(TrainingReader):
    _model: ClassVar[Any]
    """The class of the forest's `Model`."""

    def _keep(self, fitted: FittedForest) -> None:
        self._fitted = fitted
        self.max_features_ = fitted.plan.candidates
        self.mean_depth_ = float(fitted.trees.depths.mean())

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """Predictions for the rows of X or, without X, for the training rows out of bag.

        With `return_std`, a pair of the predictions and their standard errors, by the bootstrap of little bags.
        """
        return self._predict(self._queries(X), X is None, one_of(return_std, "return_std", (True, False)))

    def _predict(self, positions: Positions, out_of_bag: bool, return_std: bool) -> Any:
        return self._fitted.predict(self._model, positions, out_of_bag, return_std, self._workers)

    @property
    def oob_prediction_(self) -> Floats:
        """For each training row, the prediction of the trees that did not draw it. Computed on first use."""
        check_is_fitted(self)
        if self._out_of_bag is None:
            self._out_of_bag = self.predict()
        return self._out_of_bag.copy()

    def weights(self, X: Any = None) -> sparse.csr_array:
        """The forest weights: rows of X (or training rows, out of bag) by training rows. Each row sums to one.

        They include sample weights and bootstrap multiplicities.
        """
        queries = self._queries(X)
        training, plan, trees, _, _ = self._fitted
        weights = forest_weights(
            trees,
            training.design(plan),
            training.positions,
            training.rows.weight,
            plan.bootstrap,
            None if X is None else queries,
            self._workers,
        )
        totals = weights.sum(axis=1)
        require_trees(totals > 0)
        weights.data /= np.repeat(totals, np.diff(weights.indptr))
        return weights

    def importance(self, max_depth: int = 4, decay: float = 2.0) -> pd.Series:
        """Each class's share of the splits at each depth, averaged with weights depth^-decay, as in grf.

        In the order of `groups_`, and labelled with the names of each class's columns.
        """
        check_is_fitted(self)
        return self._by_class(self._fitted.split_shares(max_depth, decay))
