"""Whole forests: sharing out growth and prediction among threads."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from replication.forest.growth import grow_trees
from replication.forest.labels import Rule
from replication.forest.routing import Positions, add_influences, add_leaves, new_walk
from replication.forest.sampling import Design, new_sample
from replication.forest.trees import Trees, empty_trees, joined, trimmed
from replication.forest.workspace import Training, new_workspace
from replication.threads import Workers

_CELLS_A_BATCH = 4_000_000
_VISITS_A_ROUND = 8_000_000
_CACHE_BYTES = 400_000


def grow_forest(training: Training, rule: Rule, design: Design, count: int, workers: Workers) -> Trees:
    rows = len(training.codes)
    offered = int(np.searchsorted(training.candidate_counts, 0.5)) + training.shortlist
    batch_size = max(1, min(_CELLS_A_BATCH // (rows * (offered + 8)), count // (8 * workers.threads)))
    local = threading.local()

    def grow_batch(first: int) -> Trees:
        if not hasattr(local, "memory"):
            local.memory = new_sample(design), new_workspace(training)
        size = min(batch_size, count - first)
        batch = empty_trees(size, size * rows, rows, 5 if rule.causal else 2)
        grow_trees(training, rule, design, first, *local.memory, batch)
        return trimmed(batch)

    return joined(workers.map(grow_batch, range(0, count, batch_size), "Growing trees"), rows)


def _visit_leaves(
    add: Callable[..., None],
    trees: Trees,
    positions: Positions,
    out_of_bag: bool,
    workers: Workers,
    *arguments: Any,
    group_size: int = 1,
) -> None:
    """Run a routing kernel over blocks of rows, in rounds of trees that are short enough to interrupt."""
    (columns, rows), count = positions.shape, len(trees.depths)
    # A block should stay in the cache from tree to tree, unless the trees themselves are larger.
    block = min(max(_CACHE_BYTES // (4 * columns + 40), 8 * len(trees.splits) // count, 256), 262_144)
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


def leaf_sums(trees: Trees, positions: Positions, out_of_bag: bool, workers: Workers) -> NDArray[np.float64]:
    """For each row, the sum of the leaves that it reaches."""
    sums = np.zeros((positions.shape[1], trees.leaves.shape[1]))
    _visit_leaves(add_leaves, trees, positions, out_of_bag, workers, sums)
    return sums


def little_bags_variance(
    trees: Trees,
    positions: Positions,
    out_of_bag: bool,
    workers: Workers,
    gradients: NDArray[np.float64],
    group_size: int,
) -> NDArray[np.float64]:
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
