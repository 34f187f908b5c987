"""How a causal forest fits its plan to the data: the number and size of its trees, and the size of their leaves."""

import math

import numpy as np

from replication.arrays import Floats
from replication.compiled.threads import Workers
from replication.engine.ensemble import leaf_sums
from replication.engine.models.either import causal_model
from replication.engine.training import Plan, TrainingSet
from replication.forest.options import Options

_MOST_TREES, _FEWEST_TREES = 1000, 400
_SMALL_SAMPLE = 40_000
"""Beyond so many rows, there are fewer trees, and their draws grow only as the root of the rows."""
_FEWEST_DRAWN_CLUSTERS = 100
_MOST_RANDOM_OFFERS = 6
_LEAST_VARIANCE_SHARE = 0.1
_TRIAL_TREES, _FIRST_TRIAL_STREAM = 30, 100
_SIZE_STEP = 2.5
_MOST_LEAVES = 4000
_SIZE_ERRORS, _HETEROGENEITY_ERRORS = 0.5, 2.5
"""The standard errors by which a loss must fall."""


def adapted(
    options: Options,
    training: TrainingSet,
    w: Floats,
    observed: list[Floats],
    pilot: Floats,
    modifiers: tuple[int, ...],
    workers: Workers,
) -> Plan:
    """Fit what the user left open. `pilot` are a regression's effects, on the scale of the `observed` residuals."""
    plan, w = options.plan(training.classes), w[training.rows.used]
    if options.n_estimators is None:
        trees = int(np.clip(_MOST_TREES * _SMALL_SAMPLE / len(w), _FEWEST_TREES, _MOST_TREES))
        plan = plan._replace(trees=math.ceil(trees / plan.group_size) * plan.group_size)
    if options.max_samples is None:
        fraction = max(
            0.5 * math.sqrt(_SMALL_SAMPLE / len(w)), _FEWEST_DRAWN_CLUSTERS / int(training.rows.units.max())
        )
        plan = plan._replace(sample_fraction=min(0.5, fraction))
    if options.max_features is None and not plan.shortlist and modifiers:
        others = min(math.ceil(math.sqrt(training.classes)), _MOST_RANDOM_OFFERS)
        plan = plan._replace(favoured=modifiers, candidates=others)
    if options.min_node_size is None:
        low = int((w < w.mean()).sum())
        plan = plan._replace(
            min_node_size=best_node_size(training, plan, observed, pilot, min(low, len(w) - low), workers)
        )
    return plan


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
    own noise, which a full forest averages away, does not count. Sizes are compared on a y that is drawn halfway to
    what the `pilot` effects predict, which steadies it. If even the best does not clearly beat a constant effect,
    leaves are as large as a split allows.
    """
    weight, growing_share = training.rows.weight, plan.sample_fraction * plan.growing_fraction
    y, w = (values - np.average(values, weights=weight) for values in observed)
    steadied, floor = (y + pilot * w) / 2, least_variance(w, weight)
    constant = (weight * steadied * w).sum() / (weight * w * w).sum()

    def effects(size: int, stream: int) -> Floats:
        trial = plan._replace(trees=_TRIAL_TREES, group_size=1, min_node_size=size)
        trees = training.grow(trial, causal_model(size, plan.alpha, floor), observed, workers, stream)
        mass, y_sum, w_sum, products, squares = leaf_sums(trees, training.positions, True, workers).T
        spread, found = squares * mass - w_sum * w_sum, np.full(len(y), constant)
        return np.divide(
            products * mass - w_sum * y_sum, spread, out=found, where=spread > floor * mass * mass / 10
        )

    def beats(new: Floats, old: Floats, outcome: Floats, errors: float) -> bool:
        gains = weight * ((outcome - old * w).prod(axis=0) - (outcome - new * w).prod(axis=0))
        return bool(gains.sum() > errors * np.linalg.norm(np.bincount(training.rows.units, gains)))

    smallest = max(1, int(growing_share * training.rows.used.sum() / (2 * _MOST_LEAVES)))
    largest = max(growing_share * rarer_rows / 3, smallest)
    sizes = [
        round(smallest * _SIZE_STEP**step)
        for step in range(int(math.log(largest / smallest, _SIZE_STEP)), -1, -1)
    ]
    best, best_pair = 0, np.empty(0)
    for step, size in enumerate(sizes):
        if step > best + 2:
            break
        pair = np.array([effects(size, _FIRST_TRIAL_STREAM + half) for half in range(2)])
        if step == 0 or beats(pair, best_pair, steadied, _SIZE_ERRORS):
            best, best_pair = step, pair
    varies = beats(best_pair, np.full((2, 1), constant), y, _HETEROGENEITY_ERRORS)
    return sizes[best] if varies else int(largest)
