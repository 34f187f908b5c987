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
from replication.inference.averages import average
from replication.inference.methods import EffectInference
from replication.inference.residuals import Residuals
from replication.inputs.options import one_of, whole_number
from replication.inputs.rows import RowDesign
from replication.learners.effects import OutcomeModel
from replication.learners.terms import Scales
from replication.stack.blend import PRIOR_WEIGHTS, Blend, fit_blend
from replication.stack.parts import STYLES, fit_members
from replication.stored.estimator import StoredEstimator
from replication.stored.records import record

_SPREAD_FACTOR, _DISAGREEMENT_FACTOR = 1.0, 0.3
_TYPICAL_ROWS, _BLOCK_ROWS = 2_000, 65_536
_LENT = ("groups_", "coarsenings_", "n_features_in_", "feature_names_in_", "y_hat_", "w_hat_")


@record("stack")
class FittedStack(NamedTuple):
    models: list[list[OutcomeModel]]
    blend: Blend
    held_out: Floats
    least_error: float = 0.0
    """What every standard error includes: that of the level, and the members' typical spread."""


class CausalStack(StoredEstimator, EffectInference):
    """Estimate individual effects by combining four learners on canonical ranks, with nothing to tune.

    The parts are adaptive splines, sums of small boosted trees, a ridge regression and a `CausalForest`. Their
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
        self.__dict__.pop("forest_", None)
        whole_number(self.n_estimators, "n_estimators", 1)
        forest = CausalForest(ci_group_size=1, **self.get_params())
        self._stack(
            forest.fit(X, y, w, w_hat=w_hat, sample_weight=sample_weight, clusters=clusters, certify=certify)
        )
        return self

    def _stack(self, forest: CausalForest) -> None:
        training, centred, rows = forest._fitted.training, forest._centred, forest._residuals()
        confounders = [tuple(term) for term in centred.confounders]
        models, regressions = fit_members(training, centred.y, centred.w, confounders, forest._workers)
        held_out = np.vstack([regressions, forest.oob_prediction_])
        with one_blas_thread():
            blend = fit_blend(rows, held_out[:, training.rows.used])
            level_error = average(rows, "overlap").se
        self._fitted, self.forest_ = FittedStack(models, blend, blend(held_out)), forest
        some = np.flatnonzero(training.rows.used)[:: len(rows.y) // _TYPICAL_ROWS + 1]
        typical = np.median(_spread(self._members(training.positions.take(some, axis=1))))
        self._fitted = self._fitted._replace(least_error=float(np.hypot(level_error, typical)))

    def _members(self, positions: Positions) -> Floats:
        """Effects by fit, regression and row."""
        scales = Scales(self.forest_._fitted.training)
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
        effects, errors = self._predict(self.forest_._queries(X))
        effects = self.oob_prediction_ if X is None else effects
        return (effects, errors) if return_std else effects

    def _predict(self, positions: Positions) -> Floats:
        forest, blocks = self.forest_._predict(positions, False, False), []
        for start in range(0, len(forest), _BLOCK_ROWS):
            members = self._members(positions[:, start : start + _BLOCK_ROWS])
            parts = np.vstack([members.mean(axis=0), forest[start : start + _BLOCK_ROWS]])
            effects = self._fitted.blend(parts)
            gaps = np.sqrt(_DISAGREEMENT_FACTOR * PRIOR_WEIGHTS)[:, None] * (parts - effects)
            errors = np.hypot(np.hypot.reduce([*gaps, _spread(members)]), self._fitted.least_error)
            blocks.append([effects, errors])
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
            {"weight": [*weights, weights.sum()], "loss": losses}, [*STYLES, "forest", "stack"]
        )

    def __getattr__(self, name: str) -> Any:
        if name not in _LENT:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        check_is_fitted(self)
        return getattr(self.forest_, name)

    def _sampled(self) -> tuple[RowDesign, int]:
        check_is_fitted(self)
        return self.forest_._sampled()

    def _training_table(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self.forest_._training_table()

    def _residuals(self) -> Residuals:
        check_is_fitted(self)
        return self.forest_._residuals()

    def _in_sample_prediction(self) -> Floats:
        return self._predict(self.forest_._queries(None))[0]

    def _refitted_prediction(self, learning: Mask) -> Floats:
        half = copy(self)
        half._stack(self.forest_._refitted(learning))
        return half._in_sample_prediction()


def _spread(members: Floats) -> Floats:
    """How far the regressions' blend moves from one fit to another."""
    blended = (members * PRIOR_WEIGHTS[:-1, None]).sum(axis=1)
    return np.hypot.reduce(blended - blended.mean(axis=0)) * np.sqrt(_SPREAD_FACTOR / (len(blended) - 1))
