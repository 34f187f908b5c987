"""An honest regression forest as a learner of nuisances."""

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.forest.engine.ensemble import leaf_sums, require_trees
from replication.forest.engine.training import Plan, TrainingSet, standardise
from replication.forest.models.regression import RegressionModel

_EXPECTATION_STREAM, _VARIANCE_STREAM = 1, 2


def out_of_bag_mean(
    training: TrainingSet, plan: Plan, values: Floats, workers: Workers, stream: int
) -> Floats:
    outcome, offset, scale = standardise(values, training.rows.weight)
    model = RegressionModel(plan.min_node_size, plan.alpha, trees_count_equally=False)
    trees = training.grow(plan, model, [outcome], workers, stream)
    mass, total = leaf_sums(trees, training.positions, True, workers).T
    require_trees(mass > 0)
    return np.clip(offset + scale * total / mass, values.min(), values.max())


def grf_expectation(training: TrainingSet, plan: Plan, values: Floats, workers: Workers) -> Floats:
    """E[values | X] as grf learns it for the forest of that `plan`."""
    plan = _auxiliary(plan)._replace(trees=max(50, plan.trees // 4))
    return out_of_bag_mean(training, plan, values, workers, _EXPECTATION_STREAM)


def grf_variance(training: TrainingSet, plan: Plan, residuals: Floats, workers: Workers) -> Floats:
    """E[residuals² | X] as grf learns it for a continuous treatment."""
    plan = _auxiliary(plan)._replace(trees=500, sample_fraction=0.5, alpha=0.05)
    return out_of_bag_mean(training, plan, residuals * residuals, workers, _VARIANCE_STREAM)


def _auxiliary(plan: Plan) -> Plan:
    return plan._replace(growing_fraction=0.5, group_size=1, min_node_size=5, shortlist=0)
