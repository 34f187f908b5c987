"""The nuisances of a treatment effect: a propensity, and an outcome model with its own effects."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from replication.arrays import Floats, Indices, Mask
from replication.compiled.threads import Workers, one_blas_thread
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.learners.forests import remaining_structure
from replication.learners.learner import Learner, Regression, arm_factors
from replication.learners.selection import Style
from replication.learners.terms import Features, Scales, Term, covariate_part, has_treatment, main_effects
from replication.stored.records import record


@record("outcome model")
class OutcomeModel(NamedTuple):
    """y = a(x) + b(x)·(w − origin) / unit. A treatment of two values is thus coded 0 and 1."""

    regression: Regression
    origin: float
    unit: float
    two_valued: bool

    def baseline_and_effect(
        self, scales: Scales, positions: Positions, folds: Indices | None = None
    ) -> tuple[Floats, Floats]:
        """The outcome at the origin, and its slope in w."""
        low, high = self.regression.predict(scales, positions, [0.0, 1.0], folds)
        if self.two_valued:
            low, high = np.clip([low, high], *self.regression.bounds)
        return low, (high - low) / self.unit

    @property
    def modifiers(self) -> tuple[int, ...]:
        """The classes on which the effect clearly depends."""
        terms = filter(has_treatment, self.regression.selected)
        return tuple(dict.fromkeys(factor.label for term in terms for factor in covariate_part(term)))


class Nuisances(NamedTuple):
    """All held out."""

    y_hat: Floats
    w_hat: Floats
    effect: Floats
    model: OutcomeModel
    confounders: list[Term]
    """The terms that predict the treatment."""


def coded_treatment(w: Floats, used: Mask) -> tuple[Floats, float, float, bool]:
    """The treatment as an outcome model takes it, with that model's origin, unit and kind."""
    lowest, span = float(w[used].min()), float(np.ptp(w[used]))
    share = np.where(used, (w - lowest) / span, 0.0)
    if ((share == 0) | (share == 1)).all():
        return share, lowest, span, True
    mean, deviation = share[used].mean(), share[used].std()
    return (share - mean) / deviation, lowest + span * mean, span * deviation, False


def fit_outcome_model(
    learner: Learner, y: Floats, w: Floats, confounders: list[Term], style: Style | None = None
) -> OutcomeModel:
    coded, origin, unit, two_valued = coded_treatment(w, learner.training.rows.used)
    regression = learner.regress(y, coded, arm_factors(2 * two_valued), confounders, style=style)
    return OutcomeModel(regression, origin, unit, two_valued)


def learn_treatment(learner: Learner, w: Floats, known: Floats | None) -> tuple[Floats, list[Term]]:
    """E[w | X], and the terms behind it."""
    if known is not None:
        return known, []
    coded, origin, unit, _ = coded_treatment(w, learner.training.rows.used)
    expected, regression = learner.expectation(coded)
    return origin + unit * expected, regression.selected


def learn_nuisances(
    training: TrainingSet,
    y: Floats,
    w: Floats,
    known_w_hat: Floats | None,
    workers: Workers | None,
    folds: Indices | None = None,
) -> Nuisances:
    """With `workers`, an honest forest adds what the regressions leave of y."""
    with one_blas_thread():
        learner = Learner(training, w, folds)
        w_hat, confounders = learn_treatment(learner, w, known_w_hat)
        model = fit_outcome_model(learner, y, w, confounders)
        baseline, effect = model.baseline_and_effect(learner.scales, training.positions, learner.folds)
        baseline += learner.rare_level_effects(y - baseline - effect * (w - model.origin))
        if workers is not None:
            baseline += remaining_structure(training, y - baseline - effect * (w - model.origin), workers)
    return Nuisances(baseline + effect * (w_hat - model.origin), w_hat, effect, model, confounders)


def named_scores(training: TrainingSet, names: list[Hashable]) -> Iterator[tuple[str, Floats]]:
    """The used rows' main effects, each under the name of its class."""
    scales = Scales(training)
    for factor in main_effects(scales):
        values = Features(scales, training.positions).factor(factor)
        yield str(names[factor.label]), values[training.rows.used].astype(np.float64)
