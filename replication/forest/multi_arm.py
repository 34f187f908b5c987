"""The forest for a treatment with several arms."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Indices, Mask
from replication.engine.models.causal import CausalModel
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.errors import NotIdentifiedError
from replication.forest.centred import BIAS_SHARE, Centred, check_arms, grow_adaptively
from replication.forest.fitted import FittedForest
from replication.forest.options import options_of
from replication.forest.reader import TrainingReader
from replication.inference.analysis import Analysis
from replication.inference.record import Contrast, Predictions, ScoreRecord
from replication.inputs.arms import read_arm_propensities, read_arms
from replication.inputs.covariates import read_covariates
from replication.inputs.design import with_design
from replication.inputs.options import one_of
from replication.inputs.rows import RowDesign, finite_vector, read_rows, shared_index
from replication.inputs.sample import refuse_copies
from replication.learners.effects import learn_nuisances
from replication.learners.problem import Model
from replication.learners.treatment import Indexes

_SEED_STEP = 1_000
"""Beyond every stream that one forest uses."""


class ArmForests(NamedTuple):
    training: TrainingSet
    y: Floats
    arm: Indices
    known_propensity: bool
    propensities: Floats
    effects: Floats
    """Both are rows by arms, and held out. The effects are those of the outcome `model`."""
    model: Model
    indexes: Indexes
    forests: list[FittedForest]
    contrasts: list[Contrast]
    """Both for each arm but the baseline."""
    names: list[Any]
    """The baseline first."""
    bias_share: float


class MultiArmForest(TrainingReader, Analysis):
    """Estimate each arm's effect τₖ(x) against a baseline arm.

    One propensity model and one outcome model are learned for all arms. Each effect then gets a causal forest on
    the rows of its two arms, with leaves of the size that suits it. A covariate that modifies any arm's effect is
    offered to them all. No redundant column changes a result.

    Parameters
    ----------
    baseline : label, optional
        By default the arm named like "Control group", "placebo", "none" or 0. If not exactly one is, a warning asks
        for it, and the first in order stands in.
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
        strata: Any = None,
        controls: Any = None,
        certify: Any = None,
    ) -> Self:
        """Grow the forests for outcome `y`, where `w` holds the label of each row's arm.

        Parameters
        ----------
        X, y, w, sample_weight, clusters, strata, controls, certify
            As in `CausalForest.fit`. There may be up to 20 arms.
        w_hat : dict or DataFrame, optional
            Each arm's propensity if the design fixed it, as one number or one for each row.
        """
        index = shared_index(
            X=X,
            y=y,
            w=w,
            w_hat=w_hat,
            sample_weight=sample_weight,
            clusters=clusters,
            strata=strata,
            controls=controls,
        )
        covariates = read_covariates(X, certify)
        rows = read_rows(len(covariates.table), sample_weight, clusters, index)
        y, (names, arm) = finite_vector(y, "y", len(rows.weight)), read_arms(w, rows.used, self.baseline)
        rows = with_design(rows, strata, controls, y, arm.astype(float))
        refuse_copies(covariates, y, "outcome")
        for place in range(len(names)):
            refuse_copies(covariates, (arm == place) * 1.0, "treatment, which leaves no overlap")
        known = read_arm_propensities(w_hat, names, arm, rows.used)
        training = self._with_strata(
            self._read(covariates, rows), y, 1.0 * (arm[:, None] == np.arange(len(names)))
        )
        self._fitted = self._learn(training, y, arm, names, known)
        return self

    @property
    def baseline_(self) -> Any:
        check_is_fitted(self)
        return self._fitted.names[0]

    @property
    def arms_(self) -> list[Any]:
        check_is_fitted(self)
        return self._fitted.names[1:]

    def _learn(
        self, training: TrainingSet, y: Floats, arm: Indices, names: list[Any], known: Floats | None
    ) -> ArmForests:
        options, pairs, forests = options_of(self), [], []
        for place, name in enumerate(names[1:], start=1):
            rows = training.rows.among((arm == 0) | (arm == place))
            pairs.append(training._replace(rows=rows, seed=training.seed + _SEED_STEP * place))
            try:
                check_arms(
                    pairs[-1], options.plan(training.classes), (arm == place) * 1.0, "treatment", self.groups_
                )
            except NotIdentifiedError as error:
                raise error.within(f"for {name!r} against {names[0]!r},") from None
        learned = learn_nuisances(
            training, y, arm.astype(float), None if known is None else known.T, self._workers, arms=len(names)
        )
        outcome, contrasts = learned.outcomes[0], []
        for place, pair in enumerate(pairs, start=1):
            compared, (baseline, effect) = (
                learned.arm_assignment(place, names),
                learned.baseline_and_effect(outcome, place),
            )
            chance = learned.chance_against_baseline(place)
            centred = Centred(
                y,
                (arm == place) * 1.0,
                baseline + chance * effect,
                chance,
                compared.truncation,
                effect=effect,
            )
            forests.append(grow_adaptively(pair, options, centred, outcome.modifiers, self._workers))
            contrasts.append(learned.contrast(compared, [learned.fit(outcome, place)]))
        if training.rows.clustered:
            for fitted in forests:
                _count_whole_clusters_as_drawn(fitted, training.rows)
        effects, indexes = (outcome.means[1:] - outcome.means[0]).T, learned.treatment.indexes
        return ArmForests(
            training,
            y,
            arm,
            known is not None,
            learned.expectations.T,
            effects,
            outcome.model,
            indexes,
            forests,
            contrasts,
            names,
            BIAS_SHARE,
        )

    def _effects(self, fitted: ArmForests, positions: Positions, out_of_bag: bool, return_std: bool) -> Any:
        """Rows by arms, or a pair of such arrays."""
        parts = [
            forest.predict(CausalModel, positions, out_of_bag, return_std, self._workers)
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
        positions, fitted = self._queries(X), self._fitted
        index = fitted.training.rows.labels if X is None else X.index if isinstance(X, pd.DataFrame) else None
        found = self._effects(
            self._fitted, positions, X is None, one_of(return_std, "return_std", (True, False))
        )
        if not return_std:
            return pd.DataFrame(found, index, self.arms_)
        other = fitted.effects
        if X is not None:
            arms = [*map(float, range(len(fitted.names)))]
            means = fitted.model.predict(*fitted.indexes.read(fitted.training, positions), arms).clip(
                *fitted.model.bounds
            )
            other = (means[1:] - means[0]).T
        errors = np.hypot(found[1], self._fitted.bias_share * (found[0] - other))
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
        check_is_fitted(self)
        fitted = self._fitted
        return pd.DataFrame(fitted.propensities, fitted.training.rows.labels, fitted.names, copy=True)

    def importance(self, max_depth: int = 4, decay: float = 2.0) -> pd.Series:
        """The mean over the arms' forests of `CausalForest.importance`."""
        check_is_fitted(self)
        return self._by_class(
            np.mean([forest.split_shares(max_depth, decay) for forest in self._fitted.forests], axis=0)
        )

    def score_record(self) -> ScoreRecord:
        check_is_fitted(self)
        training, y, arm, known, propensities, *_ = fitted = self._fitted
        contrasts = {name: [contrast] for name, contrast in zip(self.arms_, fitted.contrasts, strict=True)}

        def refitted(learning: Mask) -> Floats:
            part = training._replace(rows=training.rows.among(learning))
            forests = self._learn(part, y, arm, fitted.names, propensities if known else None)
            return self._effects(forests, training.positions, False, False)

        in_sample = partial(self._effects, fitted, training.positions, False, False)
        return self._record(
            contrasts,
            predictions=Predictions(lambda: self.oob_prediction_, in_sample, refitted, self.predict),
        )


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
