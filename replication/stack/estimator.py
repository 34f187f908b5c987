"""The stack as an estimator."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.engine.routing import Positions
from replication.forest.causal import CausalForest
from replication.inference.analysis import Analysis
from replication.inference.fixed_effects import net_of_strata
from replication.inference.record import Predictions, ScoreRecord
from replication.inputs.options import one_of, tree_count
from replication.learners.effects import Nuisances
from replication.stack.fitted import fit_stack
from replication.stack.importance import loss_shares
from replication.stack.parts import PROGNOSIS
from replication.stored.estimator import StoredEstimator

_LENT = (
    "groups_",
    "coarsenings_",
    "n_features_in_",
    "feature_names_in_",
    "y_hat_",
    "w_hat_",
    "source_column",
)


class CausalStack(StoredEstimator, Analysis):
    """Estimate individual effects by combining several learners on canonical ranks, with nothing to tune.

    The parts are adaptive splines, a ridge regression, a neural network, a Gaussian process, the predicted outcome
    and a `CausalForest`. Their weights minimise a held-out loss. If they find no heterogeneity, every row gets the
    same effect. No redundant column, and no number of threads, changes any result.

    Parameters
    ----------
    n_estimators : int
        The forest's trees.
    n_jobs : int
        Threads, by default one for each core.
    random_state : int, optional
    verbose : bool, optional
        Whether to show the progress of long steps. By default they show on a terminal.

    Attributes
    ----------
    forest_ : CausalForest
        The forest among the parts, which has no standard errors of its own. The stack shares its `groups_`,
        `y_hat_` and `w_hat_`.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 300,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        w: Any,
        *,
        w_hat: Any = None,
        sample_weight: Any = None,
        clusters: Any = None,
        strata: Any = None,
        controls: Any = None,
        certify: Any = None,
    ) -> Self:
        """Fit to outcome `y` and binary or continuous treatment `w`. The arguments are those of `CausalForest.fit`."""
        self.__dict__.pop("_fitted", None)
        tree_count(self.n_estimators)
        forest = CausalForest(ci_group_size=1, **self.get_params())
        design = {
            "sample_weight": sample_weight,
            "clusters": clusters,
            "strata": strata,
            "controls": controls,
        }
        self._stack(forest, forest._fit(X, y, w, None, w_hat, certify=certify, **design))
        return self

    def _stack(self, forest: CausalForest, learned: Nuisances | None) -> None:
        assert learned is not None
        outcome, level = learned.outcomes[0], forest.average_effect("overlap")
        self._fitted = fit_stack(
            learned, outcome, *learned.centred(outcome), forest.oob_prediction_, level, forest._workers
        )
        self._forest = forest

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """The effects in the rows of X or, without X, in the training rows from the fits that did not see them.

        With `return_std`, a pair of the effects and their standard errors. These add up the error of the mean
        effect, the spread between folds, the disagreement between the parts, and the bias from shrinkage.
        A warning tells of rows that are `extrapolated`.
        """
        check_is_fitted(self)
        if not one_of(return_std, "return_std", (True, False)) and X is None:
            return self.oob_prediction_
        if X is None and self._fitted.held_out_errors is not None:
            return self.oob_prediction_, self._fitted.held_out_errors.copy()
        effects, errors = self._predict(self._forest._checked_queries(X))
        effects = self.oob_prediction_ if X is None else effects
        return (effects, errors) if return_std else effects

    def _predict(self, positions: Positions) -> Floats:
        forest = self._forest
        extended = forest._centred.indexes.read(forest._fitted.training, positions)
        return self._fitted.predict(*extended, forest._predict(positions, False, False), forest._workers)

    def extrapolated(self, X: Any = None) -> pd.DataFrame:
        """As in `CausalForest`: the rows that lie `outside_range`, and those with `no_overlap`."""
        return self.forest_.extrapolated(X)

    def importance(self) -> pd.Series:
        """Each class's share of the rise in the held-out loss when its values are shuffled among the rows.

        In the order of `groups_`. All are zero if the stack finds no heterogeneity.
        """
        forest = self.forest_
        if self._fitted.folds is None:  # they were not stored
            return forest.importance()
        training, centred = forest._fitted.training, forest._centred
        y, w = net_of_strata(
            training.rows, centred.y - centred.y_hat, centred.w - centred.w_hat, self._fitted.held_out
        )
        return forest._by_class(
            loss_shares(self._fitted, training, *centred.indexes.read(training, training.positions), y, w)
        )

    @property
    def oob_prediction_(self) -> Floats:
        """For each training row, the effect from the fits that did not see it."""
        check_is_fitted(self)
        return self._fitted.held_out.copy()

    @property
    def parts_(self) -> pd.DataFrame:
        """Each part's `weight`, and its held-out `loss` as a share of that of a constant effect.

        The predicted outcome is no effect, so its weight is a slope of either sign, and it has no loss.
        """
        check_is_fitted(self)
        weights, losses = self._fitted.blend[2:4]
        table = pd.DataFrame({"weight": [*weights, np.nan], "loss": losses}, [*self._fitted.parts, "stack"])
        table.loc["stack", "weight"] = table["weight"].drop(PROGNOSIS, errors="ignore").sum()
        table.loc[table.index == PROGNOSIS, "loss"] = np.nan
        return table

    def __getattr__(self, name: str) -> Any:
        if name not in _LENT:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        check_is_fitted(self)
        return getattr(self._forest, name)

    @property
    def forest_(self) -> CausalForest:
        check_is_fitted(self)
        return copy(self._forest)

    def score_record(self) -> ScoreRecord:
        check_is_fitted(self)
        positions = self._forest._queries(None)

        def refitted(learning: Mask) -> Floats:
            half = copy(self)
            half._stack(*self._forest._refit(learning))
            return half._predict(positions)[0]

        predictions = Predictions(
            lambda: self.oob_prediction_, lambda: self._predict(positions)[0], refitted, self.predict
        )
        return self._forest.score_record()._replace(predictions=predictions)
