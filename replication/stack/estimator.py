"""The stack as an estimator."""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.compiled.threads import one_blas_thread
from replication.engine.routing import Positions
from replication.forest.causal import CausalForest
from replication.inference.analysis import Analysis
from replication.inference.averages import average
from replication.inference.record import Predictions, ScoreRecord
from replication.inputs.options import one_of, tree_count
from replication.learners.effects import OutcomeModel
from replication.learners.terms import Scales
from replication.stack.blend import PRIOR_WEIGHTS, Blend, fit_blend
from replication.stack.parts import STYLES, fit_members
from replication.stored.estimator import StoredEstimator
from replication.stored.records import record

_DISAGREEMENT_FACTOR = 0.3
_TYPICAL_ROWS, _BLOCK_ROWS = 2_000, 65_536
_LENT = ("groups_", "coarsenings_", "n_features_in_", "feature_names_in_", "y_hat_", "w_hat_")


@record("stack")
class FittedStack(NamedTuple):
    models: list[list[OutcomeModel]]
    blend: Blend
    held_out: Floats
    parts: list[str]
    gap_weights: Floats
    spread_weights: Floats
    """How much each part's distance from the blend, and its movement between fits, count in a standard error."""
    least_error: float = 0.0
    """What every standard error includes: that of the level, and the members' typical spread."""
    held_out_errors: Floats | None = None


class CausalStack(StoredEstimator, Analysis):
    """Estimate individual effects by combining four learners on canonical ranks, with nothing to tune.

    The parts are adaptive splines, sums of step functions, a ridge regression and a `CausalForest`. Their
    weights minimise a held-out loss. If they find no clear heterogeneity, every row gets the same effect. No
    redundant column, and no number of threads, changes any result.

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
        certify: Any = None,
    ) -> Self:
        """Fit to outcome `y` and binary or continuous treatment `w`. The arguments are those of `CausalForest.fit`."""
        self.__dict__.pop("_fitted", None)
        tree_count(self.n_estimators)
        forest = CausalForest(ci_group_size=1, **self.get_params())
        self._stack(
            forest.fit(X, y, w, w_hat=w_hat, sample_weight=sample_weight, clusters=clusters, certify=certify)
        )
        return self

    def _stack(self, forest: CausalForest) -> None:
        training, centred, scores = forest._fitted.training, forest._centred, forest.score_record()
        confounders = [tuple(term) for term in centred.confounders]
        models, regressions = fit_members(training, centred.y, centred.w, confounders, forest._workers)
        held_out = np.vstack([regressions, forest.oob_prediction_])
        with one_blas_thread():
            blend = fit_blend(scores.first, held_out[:, training.rows.used])
            level_error = average(scores, None, "overlap").se
        fitted = FittedStack(
            models,
            blend,
            blend(held_out),
            [*STYLES, "forest"],
            _DISAGREEMENT_FACTOR * PRIOR_WEIGHTS,
            PRIOR_WEIGHTS[:-1],
        )
        self._fitted, self._forest = fitted, forest
        some = np.flatnonzero(training.rows.used)[:: training.rows.used.sum() // _TYPICAL_ROWS + 1]
        typical = np.median(self._spread(self._members(training.positions.take(some, axis=1))))
        self._fitted = fitted._replace(least_error=float(np.hypot(level_error, typical)))
        self._fitted = self._fitted._replace(
            held_out_errors=self._errors(held_out, np.full(len(centred.y), typical))
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def _spread(self, members: Floats) -> Floats:
        """How far the regressions' blend moves from one fit to another."""
        blended = (members * self._fitted.spread_weights[:, None]).sum(axis=1)
        return np.hypot.reduce(blended - blended.mean(axis=0)) / np.sqrt(len(blended) - 1)

    def _errors(self, parts: Floats, spread: Floats) -> Floats:
        gaps = np.sqrt(self._fitted.gap_weights)[:, None] * (parts - self._fitted.blend(parts))
        return np.hypot(np.hypot.reduce([*gaps, spread]), self._fitted.least_error)

    def _members(self, positions: Positions) -> Floats:
        """Effects by fit, regression and row."""
        scales = Scales(self._forest._fitted.training)
        return np.array(
            [
                [model.baseline_and_effect(scales, positions)[1] for model in fit]
                for fit in self._fitted.models
            ]
        )

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """The effects in the rows of X or, without X, in the training rows from the fits that did not see them.

        With `return_std`, a pair of the effects and their standard errors. These add up the error of the mean
        effect, the spread between fits to different rows, and the disagreement between the parts, which stands for
        the bias.
        """
        check_is_fitted(self)
        if not one_of(return_std, "return_std", (True, False)) and X is None:
            return self.oob_prediction_
        if X is None and self._fitted.held_out_errors is not None:
            return self.oob_prediction_, self._fitted.held_out_errors.copy()
        effects, errors = self._predict(self._forest._queries(X))
        effects = self.oob_prediction_ if X is None else effects
        return (effects, errors) if return_std else effects

    def _predict(self, positions: Positions) -> Floats:
        forest, blocks = self._forest._predict(positions, False, False), []
        for start in range(0, len(forest), _BLOCK_ROWS):
            members = self._members(positions[:, start : start + _BLOCK_ROWS])
            parts = np.vstack([members.mean(axis=0), forest[start : start + _BLOCK_ROWS]])
            blocks.append([self._fitted.blend(parts), self._errors(parts, self._spread(members))])
        return np.hstack(blocks)

    @property
    def oob_prediction_(self) -> Floats:
        """For each training row, the effect from the fits that did not see it."""
        check_is_fitted(self)
        return self._fitted.held_out.copy()

    @property
    def parts_(self) -> pd.DataFrame:
        """Each part's `weight`, and its held-out `loss` as a share of that of a constant effect."""
        check_is_fitted(self)
        _, _, weights, losses = self._fitted.blend
        return pd.DataFrame(
            {"weight": [*weights, weights.sum()], "loss": losses}, [*self._fitted.parts, "stack"]
        )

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
            half._stack(self._forest._refitted(learning))
            return half._predict(positions)[0]

        predictions = Predictions(
            lambda: self.oob_prediction_, lambda: self._predict(positions)[0], refitted, self.predict
        )
        return self._forest.score_record()._replace(predictions=predictions)
