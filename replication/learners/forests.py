"""An honest regression forest as a learner of nuisances."""

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.engine.candidates import candidate_budget
from replication.engine.ensemble import leaf_sums, require_trees
from replication.engine.models.either import EitherModel
from replication.engine.models.regression import RegressionModel
from replication.engine.routing import Positions
from replication.engine.training import Plan, TrainingSet, standardise
from replication.streams import Stream

_MOST_DRAWN_ROWS, _FEWEST_DRAWN_UNITS = 25_000, 100
_VARIANCE_FLOOR = 0.5
"""Of the mean variance. On the 401(k) data, 0.1 found the same pattern with larger standard errors."""


def forest_mean(
    training: TrainingSet,
    plan: Plan,
    values: Floats,
    workers: Workers,
    stream: int,
    queries: Positions | None = None,
) -> Floats:
    """A regression forest's predictions at the queries or, without any, for the training rows out of bag."""
    outcome, offset, scale = standardise(values, training.rows.weight)
    model = RegressionModel(plan.min_node_size, plan.alpha, trees_count_equally=plan.bootstrap)
    trees = training.grow(plan, EitherModel(False, regression=model), [outcome], workers, stream)
    mass, total = leaf_sums(
        trees, training.positions if queries is None else queries, queries is None, workers
    ).T
    require_trees(mass > 0)
    return np.clip(offset + scale * total / mass, values.min(), values.max())


def remaining_structure(training: TrainingSet, errors: Floats, workers: Workers) -> Floats:
    """What a small forest finds in a regression's held-out `errors`, scaled down as far as it is noise."""
    found = forest_mean(training, _small_plan(training, 64), errors, workers, Stream.EXPECTATION_FOREST)
    return found * trusted_share(found, errors, training.rows.weight)


def trusted_share(predicted: Floats, values: Floats, weight: Floats) -> float:
    """The slope of the values on their held-out predictions, kept between 0 and 1."""
    scale = np.abs(predicted).max() or 1.0
    centred = predicted / scale - np.average(predicted / scale, weights=weight)
    spread = weight @ centred**2
    return (
        float(np.clip(weight @ (centred * np.where(weight > 0, values, 0) / scale) / spread, 0, 1))
        if spread
        else 0.0
    )


def conditional_variance(training: TrainingSet, residuals: Floats, workers: Workers) -> Floats:
    return forest_mean(training, _small_plan(training, 200), residuals**2, workers, Stream.VARIANCE_FOREST)


def row_precision(training: TrainingSet, y: Floats, workers: Workers) -> Floats:
    """About 1 / Var(y | X). Without it, the noisiest rows of an outcome such as wealth would hide all heterogeneity."""
    weight = training.rows.weight
    sizes = np.abs(y) * training.rows.used / (np.abs(y[training.rows.used]).max() or 1.0)
    if not (mean := np.average(sizes, weights=weight)):
        return np.ones(len(y))
    variance = (1 + remaining_structure(training, sizes / mean - 1, workers)) ** 2
    return 1 / (variance + _VARIANCE_FLOOR * np.average(variance, weights=weight))


def _small_plan(training: TrainingSet, trees: int) -> Plan:
    rows = int(training.rows.used.sum())
    fraction = max(
        min(0.5, _MOST_DRAWN_ROWS / rows), min(0.5, _FEWEST_DRAWN_UNITS / training.rows.units.max())
    )
    candidates = candidate_budget(None, training.classes, grf=True)
    return Plan(trees, False, fraction, 0.5, 1, max(10, int(fraction * rows) // 500), 0.05, candidates, True)


def grf_expectation(training: TrainingSet, plan: Plan, values: Floats, workers: Workers) -> Floats:
    """E[values | X] as grf learns it for the forest of that `plan`."""
    plan = _auxiliary(plan)._replace(trees=max(50, plan.trees // 4))
    return forest_mean(training, plan, values, workers, Stream.EXPECTATION_FOREST)


def grf_variance(training: TrainingSet, plan: Plan, residuals: Floats, workers: Workers) -> Floats:
    """E[residuals² | X] as grf learns it for a continuous treatment."""
    plan = _auxiliary(plan)._replace(trees=500, sample_fraction=0.5, alpha=0.05)
    return forest_mean(training, plan, residuals * residuals, workers, Stream.VARIANCE_FOREST)


def _auxiliary(plan: Plan) -> Plan:
    return plan._replace(growing_fraction=0.5, group_size=1, min_node_size=5, shortlist=0, favoured=())
