"""Cross-fitting: every learner is fitted without each fold, and their held-out losses set their weights."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from replication.arrays import Floats, Indices
from replication.compiled.threads import Workers
from replication.engine.routing import Positions
from replication.learners.network import network
from replication.learners.problem import Learner, Model, Problem, rounded
from replication.learners.selection import Style
from replication.learners.splines import regressions
from replication.learners.terms import Scales

RIDGE: Mapping[str, Learner] = {"ridge": partial(regressions, Style(np.inf))}
LEARNERS: Mapping[str, Learner] = {"splines": partial(regressions, Style(0.7)), **RIDGE, "network": network}
"""Terms cost less than in a single regression, because false ones differ from fold to fold and average out."""


class Weighted(NamedTuple):
    """A model that is a weighted sum of others."""

    models: list[Model]
    weights: Floats
    bounds: tuple[float, float]

    def predict(self, scales: Scales, positions: Positions, treatments: list[float]) -> Floats:
        pairs = zip(self.weights, self.models, strict=True)
        parts = (weight * model.predict(scales, positions, treatments) for weight, model in pairs if weight)
        return sum(parts, np.zeros((len(treatments), positions.shape[1])))


class CrossFit(NamedTuple):
    """One learner's models, and their predictions for the rows that they did not see."""

    models: Sequence[Model]
    held_out: Floats
    """Treatments by training rows."""


def cross_fit(
    learner: Learner, problem: Problem, folds: Indices, generator: np.random.Generator, workers: Workers
) -> CrossFit:
    inputs, masks = problem.inputs, folds == np.arange(folds.max() + 1)[:, None]
    models = learner(
        problem,
        [*(~masks & (inputs.training.rows.used if problem.among is None else problem.among))],
        generator,
        workers,
    )

    def predict(fold: int) -> Floats:
        return models[fold].predict(
            inputs.scales, inputs.training.positions.compress(masks[fold], axis=1), problem.treatments
        )

    held_out = np.empty((len(problem.treatments), len(folds)))
    for mask, predicted in zip(masks, workers.map(predict, range(len(masks)), "Predicting"), strict=True):
        held_out[:, mask] = predicted
    return CrossFit(models, held_out)


def weighted_fits(fits: list[CrossFit], weights: Floats) -> CrossFit:
    models = [
        Weighted([*own], weights, own[0].bounds) for own in zip(*(fit.models for fit in fits), strict=True)
    ]
    return CrossFit(models, np.einsum("p,ptr->tr", weights, [fit.held_out for fit in fits]))


def stacking_weights(problem: Problem, held_out: Floats) -> Floats:
    """The weights, positive and adding up to one, with the least held-out loss. `held_out` is stacked by learner."""
    rows = problem.inputs.training.rows
    standard, offset, scale = problem.standardised(rows.used)
    errors = rounded((problem.at_own_treatment(held_out) - offset) / scale - standard) * np.sqrt(rows.weight)
    products = errors @ errors.T
    root = np.linalg.cholesky(products + np.diag(1e-6 * products.diagonal() + 1e-12)).T
    weights = nnls(root, np.linalg.solve(root.T, np.ones(len(root))))[0]
    return weights / weights.sum()
