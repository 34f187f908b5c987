"""The forest for a treatment with several arms."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Indices, Mask
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.forest.base import BaseForest, FittedForest
from replication.forest.causal import BIAS_SHARE, CausalForest
from replication.forest.centred import Centred
from replication.forest.reader import TrainingReader
from replication.inference.arms import Arms
from replication.inference.groups import Identify
from replication.inference.policies import PolicyAnalysis, Rewards
from replication.inference.residuals import Assignment
from replication.inputs.arms import read_arm_propensities, read_arms
from replication.inputs.covariates import read_covariates
from replication.inputs.options import checked_workers, one_of
from replication.inputs.rows import RowDesign, finite_vector, read_rows, shared_index
from replication.inputs.sample import refuse_copies
from replication.learners.arms import ArmNuisances, learn_arms
from replication.learners.effects import named_scores
from replication.rendering.tables import Table
from replication.stored.records import record

_SEED_STEP = 1_000
"""Beyond every stream that one forest uses."""


@record("arm forests")
class ArmForests(NamedTuple):
    training: TrainingSet
    y: Floats
    arm: Indices
    known_propensity: bool
    nuisances: ArmNuisances
    forests: list[FittedForest]
    """For each arm but the baseline."""


class MultiArmForest(TrainingReader, PolicyAnalysis):
    """Estimate each arm's effect τₖ(x) against a baseline arm.

    One propensity model and one outcome model are learned for all arms. Each effect then gets a causal forest on
    the rows of its two arms, with leaves of the size that suits it. A covariate that modifies any arm's effect is
    offered to them all. No redundant column changes a result.

    Parameters
    ----------
    baseline : label, optional
        By default an arm named like "control", "placebo" or "none", and otherwise the first in order.
    n_estimators, max_features, min_node_size : optional
        As in `CausalForest`, for each arm's forest.
    n_jobs : int
        Threads, by default one for each core. Results do not depend on it.
    random_state : int, optional
    verbose : bool, optional
        Whether to show the progress of long steps. By default they show on a terminal.

    Attributes
    ----------
    baseline_ : label
    arms_ : list
        The other arms, in the order of the predictions' columns.
    """

    _targets = ("all",)

    def __init__(
        self,
        *,
        baseline: Any = None,
        n_estimators: int | None = None,
        max_features: int | float | str | None = None,
        min_node_size: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.baseline = baseline
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_node_size = min_node_size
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
        """Grow the forests for outcome `y`, where `w` holds the label of each row's arm.

        Parameters
        ----------
        X, y, w, sample_weight, clusters, certify
            As in `CausalForest.fit`. There may be up to 20 arms.
        w_hat : dict or DataFrame, optional
            Each arm's propensity if the design fixed it, as one number or one for each row.
        """
        self.__dict__.pop("_fitted", None)
        self._out_of_bag: Floats | None = None
        index = shared_index(X=X, y=y, w=w, w_hat=w_hat, sample_weight=sample_weight, clusters=clusters)
        covariates = read_covariates(X, certify)
        rows = read_rows(len(covariates.table), sample_weight, clusters, index)
        y, (names, arm) = finite_vector(y, "y", len(rows.weight)), read_arms(w, rows.used, self.baseline)
        refuse_copies(covariates, y, "outcome")
        for place in range(len(names)):
            refuse_copies(covariates, (arm == place) * 1.0, "treatment, which leaves no overlap")
        known = read_arm_propensities(w_hat, names, arm, rows.used)
        training = self._training_set(covariates, rows, True, checked_workers(self.n_jobs, self.verbose))
        self.baseline_, *self.arms_ = names
        self._fitted = self._learn(training, y, arm, known)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def _forest(self, fitted: FittedForest | None = None) -> CausalForest:
        """The causal forest of one arm and the baseline."""
        forest = CausalForest(**{key: value for key, value in self.get_params().items() if key != "baseline"})
        forest.groups_ = self.groups_
        if fitted is not None:
            forest._fitted = fitted
        return forest

    def _learn(self, training: TrainingSet, y: Floats, arm: Indices, known: Floats | None) -> ArmForests:
        forest, pairs, forests = self._forest(), [], []
        plan = forest._plan(training.classes)
        for place, name in enumerate(self.arms_, start=1):
            rows = training.rows.among((arm == 0) | (arm == place))
            pairs.append(training._replace(rows=rows, seed=training.seed + _SEED_STEP * place))
            try:
                forest._check_arms(pairs[-1], plan, (arm == place) * 1.0, "treatment")
            except ValueError as error:
                raise ValueError(f"for {name!r} against {self.baseline_!r}, {error}") from None
        learned = learn_arms(training, y, arm, len(self.arms_) + 1, known, forest._workers)
        for place, pair in enumerate(pairs, start=1):
            chance = learned.propensities[:, place] / learned.propensities[:, [0, place]].sum(axis=1).clip(
                1e-300
            )
            effect = learned.means[:, place] - learned.means[:, 0]
            centred = Centred(
                y, (arm == place) * 1.0, learned.means[:, 0] + chance * effect, chance, effect=effect
            )
            forests.append(
                forest._grow(pair, forest._adapted(plan, pair, centred, learned.modifiers), centred)
            )
        if training.rows.clustered:
            for fitted in forests:
                _count_whole_clusters_as_drawn(fitted, training.rows)
        return ArmForests(training, y, arm, known is not None, learned, forests)

    def _effects(self, fitted: ArmForests, positions: Positions, out_of_bag: bool, return_std: bool) -> Any:
        """Rows by arms, or a pair of such arrays."""
        parts = [
            BaseForest._predict(self._forest(forest), positions, out_of_bag, return_std)
            for forest in fitted.forests
        ]
        return np.stack(parts, axis=-1)

    def predict(self, X: Any = None, return_std: bool = False) -> Any:
        """Each arm's effect against the baseline, for the rows of X or, without X, for the training rows out of bag.

        Returns
        -------
        DataFrame
            A column for each of `arms_`. With `return_std`, a pair of the effects and their standard errors.
        """
        check_is_fitted(self)
        training, nuisances = self._fitted.training, self._fitted.nuisances
        positions, index = training.positions, training.rows.labels
        if X is not None:
            positions = self._with_twins(self._positions(X, self._forest()._workers), training.incomplete)
            index = X.index if isinstance(X, pd.DataFrame) else None
        found = self._effects(
            self._fitted, positions, X is None, one_of(return_std, "return_std", (True, False))
        )
        if not return_std:
            return pd.DataFrame(found, index, self.arms_)
        other = (
            nuisances.means[:, 1:] - nuisances.means[:, :1]
            if X is None
            else nuisances.effects(training, positions)
        )
        errors = np.hypot(found[1], BIAS_SHARE * (found[0] - other))
        return pd.DataFrame(found[0], index, self.arms_), pd.DataFrame(errors, index, self.arms_)

    @property
    def oob_prediction_(self) -> pd.DataFrame:
        """For each training row, the effects from the trees that did not draw it. Computed on first use."""
        check_is_fitted(self)
        if self._out_of_bag is None:
            self._out_of_bag = self.predict().to_numpy()
        return pd.DataFrame(self._out_of_bag, self._fitted.training.rows.labels, self.arms_, copy=True)

    @property
    def w_hat_(self) -> pd.DataFrame:
        """Each training row's propensity for each arm, learned without the row."""
        labels, names = self._sampled()[0].labels, [self.baseline_, *self.arms_]
        return pd.DataFrame(self._fitted.nuisances.propensities, labels, names, copy=True)

    def importance(self, max_depth: int = 4, decay: float = 2.0) -> pd.Series:
        """The mean over the arms' forests of `CausalForest.importance`."""
        check_is_fitted(self)
        parts = [self._forest(forest).importance(max_depth, decay) for forest in self._fitted.forests]
        return sum(parts[1:], parts[0]) / len(parts)

    def _arms(self) -> Arms:
        rows = self._sampled()[0]
        training, y, arm, known, nuisances, _ = self._fitted
        return Arms(
            [self.baseline_, *self.arms_],
            y[rows.used],
            arm[rows.used],
            nuisances.means[rows.used],
            nuisances.propensities[rows.used],
            rows.weight[rows.used] / rows.weight.sum(),
            rows.cluster if rows.clustered else None,
            partial(named_scores, training, self.groups_),
            known,
        )

    def _identified(self) -> dict[Any, Identify]:
        arms = self._arms()
        return {name: partial(arms.contrast, place) for place, name in enumerate(self.arms_, start=1)}

    def _assignment(self, target: str) -> Assignment:
        arms = self._arms()
        return Assignment(arms.names, arms.arm, arms.propensities, arms.inverse_weights().sum(axis=1))

    def _rewards(self) -> Rewards:
        return self._arms().rewards([*range(len(self.arms_) + 1)])

    def _in_sample_prediction(self) -> Floats:
        return self._effects(self._fitted, self._fitted.training.positions, False, False)

    def _refitted_prediction(self, learning: Mask) -> Floats:
        training, y, arm, known, nuisances, _ = self._fitted
        part = training._replace(rows=training.rows.among(learning))
        refitted = self._learn(part, y, arm, nuisances.propensities if known else None)
        return self._effects(refitted, training.positions, False, False)

    def _findings(self) -> list[str | Table]:
        arms = self._arms()
        counts = ", ".join(
            f"{name} {count:,}" for name, count in zip(arms.names, np.bincount(arms.arm), strict=True)
        )
        return [f"Effects are against {self.baseline_}. Rows in each arm: {counts}."]


def _count_whole_clusters_as_drawn(forest: FittedForest, rows: RowDesign) -> None:
    """Or the rows of the other arms would be predicted "out of bag" from their own clusters."""
    own = np.flatnonzero(forest.training.rows.used)
    member = np.full(rows.units.max() + 1, -1)
    member[rows.units[own]] = own
    members = member[rows.units]
    for packed in forest.trees.in_bag:
        drawn = np.unpackbits(packed, bitorder="little")
        drawn[: len(members)] = drawn[members] * (members >= 0)
        packed[:] = np.packbits(drawn, bitorder="little")
