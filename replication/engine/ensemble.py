"""Whole forests: sharing out growth and prediction among threads."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from replication.arrays import Floats, Mask
from replication.compiled.lane_memory import new_packed
from replication.compiled.threads import Workers
from replication.engine.categories import new_level_space, order_levels
from replication.engine.growth import grow_trees
from replication.engine.model import Model
from replication.engine.routing import Positions, add_influences, add_leaves, new_walk, routable
from replication.engine.rows import Data
from replication.engine.sampling import SamplingDesign, new_sample
from replication.engine.trees import GrownTrees, empty_trees, joined, trimmed
from replication.engine.workspace import TreeInputs, new_workspace
from replication.errors import NotIdentifiedError

_CELLS_A_BATCH = 4_000_000
_VISITS_A_ROUND = 8_000_000
_CACHE_BYTES = 400_000
_SUM_BYTES = 40
"""About what a row's sums take."""
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 256, 262_144


def grow_forest(
    training: TreeInputs, model: Model, design: SamplingDesign, count: int, workers: Workers
) -> GrownTrees:
    rows = len(training.codes)
    offered = int(np.searchsorted(training.candidate_counts, 0.5)) + training.shortlist
    batch_size = max(1, min(_CELLS_A_BATCH // (rows * (offered + 8)), count // (8 * workers.threads)))
    local, categories = threading.local(), training.categories
    level_codes = np.ones((count, categories.starts[-1]), np.uint8)

    def grow_batch(first: int) -> GrownTrees:
        if not hasattr(local, "memory"):
            own = training
            if len(categories.columns):
                own = training._replace(codes=new_packed(*training.codes.shape))
                own.codes[:] = training.codes
            local.memory = own, new_sample(design), new_workspace(training)
        own, sample, work = local.memory
        size = min(batch_size, count - first)
        orders = level_codes[first : first + size], np.ones((size, len(categories.columns)))
        if len(categories.columns):
            data, space = (
                Data(own.codes, own.observations, own.weighted, sample.copies),
                new_level_space(categories),
            )
            order_levels(
                categories, data, model, design, first, sample, work.seen, work.labels, space, *orders
            )
        batch = empty_trees(size, size * rows, rows, model.leaf_width)
        grow_trees(own, model, design, first, sample, work, *orders, batch)
        return trimmed(batch)

    trees = joined(workers.map(grow_batch, range(0, count, batch_size), "Growing trees"), rows)
    return trees._replace(
        categories=categories.columns, slot_starts=categories.starts, level_codes=level_codes
    )


def _visit_leaves(
    add: Callable[..., None],
    trees: GrownTrees,
    positions: Positions,
    out_of_bag: bool,
    workers: Workers,
    *arguments: Any,
    group_size: int = 1,
) -> None:
    """Run a routing kernel over blocks of rows, in rounds of trees that are short enough to interrupt."""
    positions = routable(trees, positions)
    (columns, rows), count = positions.shape, len(trees.depths)
    # A block should stay in the cache from tree to tree, unless the trees themselves are larger.
    block = max(_CACHE_BYTES // (4 * columns + _SUM_BYTES), 8 * len(trees.splits) // count)
    block = min(max(block, _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
    blocks = -(-rows // (block * workers.threads)) * workers.threads
    block = -(-rows // (64 * blocks)) * 64
    round_size = max(1, _VISITS_A_ROUND // (block * group_size)) * group_size

    abandoned = threading.Event()

    def visit(start: int) -> None:
        stop, walk = min(start + block, rows), new_walk()
        for first in range(0, count, round_size):
            if not abandoned.is_set():
                last = min(first + round_size, count)
                add(trees, first, last, positions, start, stop, out_of_bag, walk, *arguments)

    try:
        workers.map(visit, range(0, rows, block), "Predicting")
    finally:
        abandoned.set()


def leaf_sums(trees: GrownTrees, positions: Positions, out_of_bag: bool, workers: Workers) -> Floats:
    """For each row, the sum of the leaves that it reaches."""
    sums = np.zeros((positions.shape[1], trees.leaves.shape[1]))
    _visit_leaves(add_leaves, trees, positions, out_of_bag, workers, sums)
    return sums


def require_trees(predicted: Mask) -> None:
    if not predicted.all():
        raise NotIdentifiedError(
            f"{(~predicted).sum():,} rows were drawn by too many trees to be predicted out of bag",
            "Raise n_estimators or lower max_samples",
        )


def little_bags_variance(
    trees: GrownTrees,
    positions: Positions,
    out_of_bag: bool,
    workers: Workers,
    gradients: Floats,
    group_size: int,
) -> Floats:
    """The variance of a prediction from its gradient in the mean leaf (Athey, Tibshirani and Wager 2019).

    The variance between groups of trees, less the part due to finitely many trees, can be negative. As in grf,
    the result is its posterior mean under a flat prior on the positive numbers. NaN where no group is usable.
    """
    sums = np.zeros((positions.shape[1], 3))
    arguments = gradients, group_size, sums
    _visit_leaves(add_influences, trees, positions, out_of_bag, workers, *arguments, group_size=group_size)
    groups = sums[:, 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        between, total = sums[:, 1] / groups, sums[:, 2] / groups
        noise = (total - between) / (group_size - 1)
        spread = np.maximum(between, noise) * np.sqrt(2 / groups)
        ratio = (between - noise) / spread
        density_over_probability = np.sqrt(2 / np.pi) / special.erfcx(-ratio / np.sqrt(2))
        return np.where(spread == 0, 0.0, spread * (ratio + density_over_probability))
