"""How a causal forest fits its plan to the data: the number and size of its trees, and the size of their leaves."""

import math

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.forest.engine.ensemble import leaf_sums
from replication.forest.engine.training import Plan, TrainingSet
from replication.forest.models.causal import CausalModel

_MOST_TREES, _FEWEST_TREES = 1000, 400
_SMALL_SAMPLE = 40_000
"""Beyond so many rows, there are fewer trees, and their draws grow only as the root of the rows."""
_FEWEST_DRAWN_CLUSTERS = 100
_MOST_RANDOM_OFFERS = 6
_LEAST_VARIANCE_SHARE = 0.1
_TRIAL_TREES, _FIRST_TRIAL_STREAM = 30, 100
_SIZE_STEP = 2.5
_MOST_LEAVES = 4000


def scaled_trees(rows: int) -> int:
    return int(np.clip(_MOST_TREES * _SMALL_SAMPLE / rows, _FEWEST_TREES, _MOST_TREES))


def scaled_fraction(rows: int, units: int) -> float:
    return min(0.5, max(0.5 * math.sqrt(_SMALL_SAMPLE / rows), _FEWEST_DRAWN_CLUSTERS / units))


def favouring(plan: Plan, modifiers: tuple[int, ...], classes: int) -> Plan:
    """Offer the classes that are known to matter at every node, and few others."""
    if not modifiers:
        return plan
    return plan._replace(
        favoured=modifiers, candidates=min(math.ceil(math.sqrt(classes)), _MOST_RANDOM_OFFERS)
    )


def least_variance(assigned: Floats, weight: Floats) -> float:
    return _LEAST_VARIANCE_SHARE * float(
        np.average((assigned - np.average(assigned, weights=weight)) ** 2, weights=weight)
    )


def best_node_size(
    training: TrainingSet,
    plan: Plan,
    observed: list[Floats],
    pilot: Floats,
    rarer_rows: int,
    workers: Workers,
) -> int:
    """Try smaller and smaller leaves until the out-of-bag loss has twice failed to fall clearly.

    The loss is Σ(y − τ·w)² on the centred data. It takes its two factors from two small forests, so that their
    own noise, which a full forest averages away, does not count. To steady it, y is drawn halfway to what the
    `pilot` effects predict.
    """
    weight, growing_share = training.rows.weight, plan.sample_fraction * plan.growing_fraction
    y, w = (values - np.average(values, weights=weight) for values in observed)
    y = (y + pilot * w) / 2
    mean_effect, floor = (weight * y * w).sum() / (weight * w * w).sum(), least_variance(w, weight)

    def errors(size: int, stream: int) -> Floats:
        trial = plan._replace(trees=_TRIAL_TREES, group_size=1, min_node_size=size)
        trees = training.grow(trial, CausalModel(size, plan.alpha, floor), observed, workers, stream)
        mass, y_sum, w_sum, products, squares = leaf_sums(trees, training.positions, True, workers).T
        spread = squares * mass - w_sum * w_sum
        effect = np.full(len(y), mean_effect)
        np.divide(
            products * mass - w_sum * y_sum, spread, out=effect, where=spread > floor * mass * mass / 10
        )
        return y - effect * w

    smallest = max(1, int(growing_share * training.rows.used.sum() / (2 * _MOST_LEAVES)))
    steps = int(math.log(max(growing_share * rarer_rows / (3 * smallest), 1), _SIZE_STEP))
    sizes = [round(smallest * _SIZE_STEP**step) for step in range(steps, -1, -1)]
    best, least = 0, None
    for step, size in enumerate(sizes):
        if step > best + 2:
            break
        losses = weight * errors(size, _FIRST_TRIAL_STREAM) * errors(size, _FIRST_TRIAL_STREAM + 1)
        if least is None or 2 * (least - losses).sum() > np.linalg.norm(
            np.bincount(training.rows.units, least - losses)
        ):
            best, least = step, losses
    return sizes[best]
