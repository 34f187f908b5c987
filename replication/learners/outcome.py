"""Learning the outcome under each treatment."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.inference.fixed_effects import FixedEffects
from replication.learners.ensemble import CrossFit, Weighted, cross_fit, stacking_weights, weighted_fits
from replication.learners.inputs import MOST_CELLS
from replication.learners.problem import DOSE, Learner, Model, Problem
from replication.learners.splines import Regression, mean_regression
from replication.learners.terms import Scales, Term, covariate_part, has_treatment
from replication.learners.treatment import Treatment
from replication.streams import Stream

_ROWS_A_NETWORK_INPUT = 2
"""With fewer, a network finds nothing, and would only cost time."""


class OutcomeModel(NamedTuple):
    """A model whose treatment is coded as (w − origin) / unit."""

    regression: Model
    origin: float
    unit: float
    two_valued: bool

    def effect(self, scales: Scales, positions: Positions) -> Floats:
        """The outcome's slope in w."""
        predicted = self.regression.predict(scales, positions, [0.0, 1.0])
        low, high = predicted.clip(*self.regression.bounds) if self.two_valued else predicted
        return (high - low) / self.unit


class Outcome(NamedTuple):
    problem: Problem
    parts: dict[str, CrossFit]
    weights: Floats
    means: Floats
    """The weighted parts' held-out predictions at each of the problem's treatments."""
    residual: Floats
    offset: Floats
    """What is added to the means: the effects of strata and controls, and what a forest finds in their errors."""

    def plus(self, found: Floats) -> Outcome:
        return self._replace(residual=self.residual - found, offset=self.offset + found)

    def fold_departures(self) -> Floats:
        """Rows by folds: how far each fold's model lies from their mean, at each row's own treatment."""
        inputs, treatments = self.problem.inputs, self.problem.treatments
        whole = weighted_fits([*self.parts.values()], self.weights)
        predicted = np.array(
            [model.predict(inputs.scales, inputs.training.positions, treatments) for model in whole.models]
        )
        own = self.problem.at_own_treatment(predicted)
        return (own - own.mean(axis=0)).T

    @property
    def model(self) -> Weighted:
        """The mean over the folds, for new rows."""
        models: list[Model] = []
        weights: list[float] = []
        for part, weight in zip(self.parts.values(), self.weights, strict=True):
            members = (
                [mean_regression(part.models)] if isinstance(part.models[0], Regression) else part.models
            )
            models += members
            weights += [weight / len(members)] * len(members)
        return Weighted(
            models, np.array(weights), self.problem.bounds(self.problem.inputs.training.rows.used)
        )

    @property
    def selected(self) -> list[Term]:
        """The terms that most folds chose."""
        fits = [part.models for part in self.parts.values() if isinstance(part.models[0], Regression)]
        return [term for models in fits for term in mean_regression(models).selected]

    @property
    def predictors(self) -> set[int]:
        """The classes that most folds chose, in whatever terms. Among many columns, the terms themselves vary."""
        fits = [fit for part in self.parts.values() for fit in part.models if isinstance(fit, Regression)]
        votes = Counter(
            label for fit in fits for label in {one.label for term in fit.selected for one in term}
        )
        folds = len(next(iter(self.parts.values())).models)
        return {label for label, count in votes.items() if 2 * count >= folds}

    @property
    def modifiers(self) -> tuple[int, ...]:
        """The classes on which some effect clearly depends."""
        return tuple(
            dict.fromkeys(
                one.label for term in filter(has_treatment, self.selected) for one in covariate_part(term)
            )
        )


def learn_outcome(
    treatment: Treatment, y: Floats, learners: Mapping[str, Learner], workers: Workers
) -> Outcome:
    inputs, offset = treatment.inputs, _design_effects(treatment, y)
    problem = Problem(inputs, y - offset, treatment.coded, treatment.arms, confounders=treatment.confounders)
    generator = Stream.LEARNERS.generator(inputs.training.seed)
    if len(inputs.of_x) * _ROWS_A_NETWORK_INPUT > inputs.training.rows.used.sum():
        learners = {name: learner for name, learner in learners.items() if name != "network"}
    parts = {
        name: cross_fit(learner, problem, treatment.folds, generator, workers)
        for name, learner in learners.items()
    }
    if treatment.arms != DOSE:
        bounds = problem.bounds(inputs.training.rows.used)
        parts = {name: part._replace(held_out=part.held_out.clip(*bounds)) for name, part in parts.items()}
    held_out = np.array([part.held_out for part in parts.values()])
    weights = stacking_weights(problem, held_out)
    means = np.einsum("p,ptr->tr", weights, held_out)
    return Outcome(problem, parts, weights, means, problem.values - problem.at_own_treatment(means), offset)


def _design_effects(treatment: Treatment, y: Floats) -> Floats:
    """The part of y that a plain regression gives to strata and controls, which the learners cannot express.

    It is fitted in sample. That does no harm, as α cancels any function of the strata and any line in the controls.
    """
    inputs, rows = treatment.inputs, treatment.inputs.training.rows
    groups = [one for one in rows.strata if not one.learnable]
    if not groups and rows.controls is None:
        return np.zeros(len(y))
    arms = (
        treatment.coded[:, None]
        if treatment.arms == DOSE
        else treatment.coded[:, None] == np.arange(1, treatment.arms)
    )
    lines = [(factor,) for factor in inputs.mains if factor.label not in inputs.training.categories]
    lines = lines[: min(int(rows.used.sum()) // 4, MOST_CELLS // 3 // len(y))]
    controls = np.empty((len(y), 0)) if rows.controls is None else rows.controls
    columns = np.hstack([controls, arms, inputs.features(np.arange(len(y))).matrix(lines).T])
    strata, y = FixedEffects(groups, rows.weight), np.where(rows.used, y - np.median(y[rows.used]), 0.0)
    rooted = strata.absorb(columns) * np.sqrt(rows.weight)[:, None]
    penalty = np.r_[np.full(controls.shape[1] + arms.shape[1], 1e-6), np.ones(len(lines))]
    coefficients = np.linalg.solve(
        rooted.T @ rooted + np.diag(penalty), rooted.T @ (y * np.sqrt(rows.weight))
    )
    errors = y - columns @ coefficients
    levels = errors - strata.absorb(errors)
    return levels - np.average(levels, weights=rows.weight) + controls @ coefficients[: controls.shape[1]]
