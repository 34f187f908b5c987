"""The nuisances of several arms: each one's propensity, and one outcome model for them all."""

from typing import NamedTuple

import numpy as np
from scipy import special

from replication.arrays import Floats, Indices
from replication.compiled.threads import Workers, one_blas_thread
from replication.engine.routing import Positions
from replication.engine.training import TrainingSet
from replication.learners.forests import remaining_structure
from replication.learners.learner import Learner, Regression, arm_factors
from replication.learners.terms import Scales, Term, covariate_part, has_treatment
from replication.stored.records import record


@record("arm nuisances")
class ArmNuisances(NamedTuple):
    means: Floats
    propensities: Floats
    """Both are rows by arms, and held out."""
    regression: Regression

    @property
    def modifiers(self) -> tuple[int, ...]:
        """The classes on which some arm's effect clearly depends."""
        terms = filter(has_treatment, self.regression.selected)
        return tuple(dict.fromkeys(factor.label for term in terms for factor in covariate_part(term)))

    def chance_against_baseline(self, arm: int) -> Floats:
        return self.propensities[:, arm] / self.propensities[:, [0, arm]].sum(axis=1).clip(1e-300)

    def effects(self, training: TrainingSet, positions: Positions) -> Floats:
        """The regression's effects against the first arm, in new rows."""
        means = _means(self.regression, Scales(training), positions, self.means.shape[1], None)
        return means[:, 1:] - means[:, :1]


def _means(
    regression: Regression, scales: Scales, positions: Positions, count: int, folds: Indices | None
) -> Floats:
    return (
        regression.predict(scales, positions, [*map(float, range(count))], folds).clip(*regression.bounds).T
    )


def learn_arms(
    training: TrainingSet, y: Floats, arm: Indices, count: int, known: Floats | None, workers: Workers
) -> ArmNuisances:
    """`arm` counts from 0, and `known` are propensities that the design fixed."""
    coded = arm.astype(np.float64)
    with one_blas_thread():
        learner = Learner(training, coded)
        propensities, confounders = _learn_propensities(learner, arm, count) if known is None else (known, [])
        regression = learner.regress(y, coded, arm_factors(count), confounders)
        means = _means(regression, learner.scales, training.positions, count, learner.folds)
        means += remaining_structure(training, y - means[np.arange(len(y)), arm], workers)[:, None]
    return ArmNuisances(means, propensities, regression)


def _learn_propensities(learner: Learner, arm: Indices, count: int) -> tuple[Floats, list[Term]]:
    """A multinomial logit, from a logit of each arm against the largest (Begg and Gray 1984)."""
    training = learner.training
    largest = np.bincount(arm, training.rows.used).argmax()
    odds, terms = np.zeros((len(arm), count)), []
    for other in np.delete(np.arange(count), largest):
        chosen, rows = (arm == other) * 1.0, training.rows.among((arm == other) | (arm == largest))
        pair = Learner(training._replace(rows=rows), chosen, learner.folds)
        regression = pair.regress(chosen, logit=True)
        odds[:, other] = pair.held_out(regression, [0.0])[0]
        terms += regression.selected
    return special.softmax(odds, axis=1), list(dict.fromkeys(terms))
