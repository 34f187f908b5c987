"""What the forests of effects share: their options, and outcomes and treatments centred on their expectations."""

import warnings
from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from replication.arrays import Floats, Mask
from replication.compiled.threads import Workers
from replication.engine.models.either import causal_model
from replication.engine.training import Plan, TrainingSet, standardise
from replication.errors import NotIdentifiedError
from replication.forest.adaptive import adapted, least_variance
from replication.forest.base import BaseForest
from replication.forest.fitted import FittedForest
from replication.forest.options import Options, options_of
from replication.inference.analysis import Analysis
from replication.inference.fixed_effects import net_of_strata
from replication.inference.overlap import require_unexplained
from replication.inference.record import Contrast, Predictions
from replication.inputs.options import one_of
from replication.inputs.rows import RowDesign
from replication.learners.forests import grf_expectation
from replication.learners.outcome import OutcomeModel
from replication.learners.treatment import Indexes

BIAS_SHARE = 1.2
"""A forest errs by smoothing and the ensemble by its form, so this multiple of their gap stands for the bias.
`benchmarks/calibration.py` finds it."""


class Centred(NamedTuple):
    """The training rows' variables, and their expectations given X."""

    y: Floats
    w: Floats
    y_hat: Floats
    w_hat: Floats
    truncation: float
    z: Floats | None = None
    z_hat: Floats | None = None
    effect: Floats | None = None
    """The held-out effects of the `model`, which grf's rules do without."""
    model: OutcomeModel | None = None
    known_propensity: bool = False
    bias_share: float = 0.0
    indexes: Indexes = Indexes()
    contrast: Contrast | None = None
    """With balanced scores. Without it, α are the inverse propensities."""


class CentredForest(BaseForest, Analysis):
    _centred: Centred

    def __init__(
        self,
        *,
        rules: str = "adaptive",
        n_estimators: int | None = None,
        max_features: int | float | str | None = None,
        min_node_size: int | None = None,
        sampling: str = "classes",
        shortlist: int = 0,
        honest: bool = True,
        max_samples: float | None = None,
        honest_fraction: float = 0.5,
        alpha: float = 0.05,
        ci_group_size: int = 2,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.rules = rules
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_node_size = min_node_size
        self.sampling = sampling
        self.shortlist = shortlist
        self.honest = honest
        self.max_samples = max_samples
        self.honest_fraction = honest_fraction
        self.alpha = alpha
        self.ci_group_size = ci_group_size
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _follows_grf(self) -> bool:
        return one_of(self.rules, "rules", ("adaptive", "grf")) == "grf"

    def _designed(self, training: TrainingSet, y: Floats, assigned: Floats, role: str) -> TrainingSet:
        """Checked, and with its strata."""
        check_arms(training, options_of(self).plan(training.classes), assigned, role, self.groups_)
        if not self._follows_grf:
            return self._with_strata(training, y, assigned, role)
        if training.rows.strata or training.rows.controls is not None:
            raise ValueError("strata and controls need rules='adaptive', since grf has neither")
        return training

    def _grf_expectation(
        self, training: TrainingSet, plan: Plan, values: Floats, given: Floats | None
    ) -> Floats:
        return grf_expectation(training, plan, values, self._workers) if given is None else given

    def _predictions(self) -> Predictions:
        return Predictions(
            lambda: self.oob_prediction_,
            lambda: self._predict(self._queries(None), False, False),
            lambda learning: self._refitted(learning)._predict(self._queries(None), False, False),
            self.predict,
        )

    def _refitted(self, learning: Mask) -> Self:
        """A copy that has learned from these rows alone."""
        raise NotImplementedError

    def _keep_centred(self, fitted: FittedForest, centred: Centred, refit: bool = False) -> None:
        self._centred = centred
        self._keep(fitted)
        if self.mean_depth_ == 0 and self._coding and not refit:
            warnings.warn(
                "no tree could split, so every row gets the same effect. Add rows or lower min_node_size",
                stacklevel=3,
            )

    @property
    def y_hat_(self) -> Floats:
        """Each training row's E[y | X], learned without the row."""
        check_is_fitted(self)
        return self._centred.y_hat.copy()

    @property
    def w_hat_(self) -> Floats:
        """Each training row's E[w | X], learned without the row."""
        check_is_fitted(self)
        return self._centred.w_hat.copy()


def check_arms(
    training: TrainingSet, plan: Plan, assigned: Floats, role: str, groups: list[list[Hashable]]
) -> None:
    """Refuse a treatment or an instrument whose low and high rows cannot be compared."""
    used = np.flatnonzero(training.rows.used)
    low, two_valued = assigned[used] < assigned[used].mean(), len(np.unique(assigned[used])) == 2
    if min(low.sum(), (~low).sum()) < 2 * plan.min_node_size:
        sides = (
            "in one arm and {:,} in the other" if two_valued else f"below the mean {role} and {{:,}} above it"
        )
        raise NotIdentifiedError(
            f"too few rows: {low.sum():,} {sides.format((~low).sum())}, and the forest needs "
            f"{2 * plan.min_node_size} of each"
        )
    training.design(plan)
    if two_valued:
        for group, positions in zip(groups, training.positions, strict=False):
            lower, higher = positions.take(used[low]), positions.take(used[~low])
            if lower.max() < higher.min() or higher.max() < lower.min():
                raise NotIdentifiedError(f"no overlap: column {group[0]!r} alone determines the {role}")


def grow(
    training: TrainingSet, plan: Plan, model: Any, centred: Centred, grf: bool, workers: Workers
) -> FittedForest:
    observed, scale = standardised_residuals(centred, training.rows)
    floor = 0.0 if grf else least_variance(observed[-1], training.rows.weight)
    trees = training.grow(plan, model(plan.min_node_size, plan.alpha, floor), observed, workers)
    return FittedForest(training, plan, trees, 0.0, scale)


def grow_adaptively(
    training: TrainingSet, options: Options, centred: Centred, modifiers: tuple[int, ...], workers: Workers
) -> FittedForest:
    observed, scale = standardised_residuals(centred, training.rows)
    plan = adapted(
        options, training, centred.w, observed, np.asarray(centred.effect) / scale, modifiers, workers
    )
    return grow(training, plan, causal_model, centred, False, workers)


def standardised_residuals(centred: Centred, rows: RowDesign) -> tuple[list[Floats], float]:
    """y, w and any z less their expectations, and the factor that restores the units of a slope of y on w."""
    residuals = {"y": centred.y - centred.y_hat, "w": centred.w - centred.w_hat}
    if centred.z is not None and centred.z_hat is not None:
        residuals["z"] = centred.z - centred.z_hat
    for name in [*residuals][1:]:
        values, expected = (getattr(centred, field)[rows.used] for field in (name, f"{name}_hat"))
        require_unexplained(values, expected, name)
    if "z" in residuals:
        residuals["z"] = net_of_strata(rows, residuals["z"], residuals["w"])[0]
    residuals["y"], residuals["w"] = net_of_strata(
        rows, residuals["y"], residuals["w"], 0.0 if centred.effect is None else centred.effect
    )
    parts = [standardise(values, rows.weight) for values in residuals.values()]
    return [values for values, _, _ in parts], parts[0][2] / parts[1][2]
