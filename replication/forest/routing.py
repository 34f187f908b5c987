"""Sending rows down grown trees, and adding up the leaves that they reach.

Positions are columns by rows. Each row meets the trees in order, so its sums do not depend on how the rows or
the trees are shared out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.forest.trees import COLUMN, LEFT, THRESHOLD, Trees
from replication.jit import kernel, step

Positions = NDArray[np.int32]
_TILE = 256


class Walk(NamedTuple):
    """Up to `_TILE` rows on their way down one tree."""

    rows: NDArray[np.uint32]
    leaves: NDArray[np.uint32]
    moving: NDArray[np.uint32]
    splits: NDArray[np.uint32]


def new_walk() -> Walk:
    return Walk(*np.empty((4, _TILE + 8), np.uint32))


@step
def _walk_tile(
    trees: Trees, tree: int, positions: Positions, start: int, stop: int, out_of_bag: bool, walk: Walk
) -> int:
    """List the rows from `start` to `stop` that the tree may predict, with their leaves, and count them.

    All rows take one step before any takes the next, so that they wait for memory together.
    """
    splits = trees.splits[trees.starts[tree] : trees.starts[tree + 1]]
    count = np.uint64(0)
    for row in range(np.uint64(start), np.uint64(stop)):
        walk.rows[count] = row
        in_bag = (
            out_of_bag and trees.in_bag[tree, row >> np.uint64(3)] >> (row & np.uint64(7)) & np.uint64(1) > 0
        )
        count += np.uint64(not in_bag)
    for place in range(count):
        walk.moving[place] = place
        walk.splits[place] = walk.leaves[place] = 0
    moving = count if len(splits) else np.uint64(0)
    while moving:
        still_moving = np.uint64(0)
        for which in range(moving):
            place, split = walk.moving[which], walk.splits[which]
            right = positions[np.uint32(splits[split, COLUMN]), walk.rows[place]] > splits[split, THRESHOLD]
            child = splits[split, np.uint64(LEFT + right)]
            walk.leaves[place] = ~child
            walk.moving[still_moving], walk.splits[still_moving] = place, child
            still_moving += np.uint64(child >= 0)
        moving = still_moving
    return np.int64(count)  # type: ignore[return-value]


@kernel
def add_leaves(
    trees: Trees,
    first_tree: int,
    last_tree: int,
    positions: Positions,
    start: int,
    stop: int,
    out_of_bag: bool,
    walk: Walk,
    sums: NDArray[np.float64],
) -> None:
    """Add to each row's `sums` the leaves that it reaches."""
    for tree in range(first_tree, last_tree):
        leaves = trees.leaves[trees.starts[tree] + tree :]
        for tile in range(start, stop, _TILE):
            count = _walk_tile(trees, tree, positions, tile, min(tile + _TILE, stop), out_of_bag, walk)
            for place in range(count):
                row, leaf = walk.rows[place], walk.leaves[place]
                for moment in range(2):
                    sums[row, moment] += leaves[leaf, moment]
                if leaves.shape[1] > 2:
                    for moment in range(2, 5):
                        sums[row, moment] += leaves[leaf, moment]


@kernel
def add_influences(
    trees: Trees,
    first_tree: int,
    last_tree: int,
    positions: Positions,
    start: int,
    stop: int,
    out_of_bag: bool,
    walk: Walk,
    gradients: NDArray[np.float64],
    group_size: int,
    sums: NDArray[np.float64],
) -> None:
    """For each row, over the groups whose every tree may predict it: count them, and add up the square of the
    mean and the mean of the square of the trees' influence. A leaf's influence is its product with `gradients`.
    """
    group = np.zeros((stop - start, 3))
    for tree in range(first_tree, last_tree):
        leaves = trees.leaves[trees.starts[tree] + tree :]
        for tile in range(start, stop, _TILE):
            count = _walk_tile(trees, tree, positions, tile, min(tile + _TILE, stop), out_of_bag, walk)
            for place in range(count):
                row, leaf = walk.rows[place], walk.leaves[place]
                influence = 0.0
                for moment in range(leaves.shape[1]):
                    influence += gradients[row, moment] * leaves[leaf, moment]
                local = np.uint64(row - start)
                group[local, 0] += 1.0
                group[local, 1] += influence
                group[local, 2] += influence * influence
        if (tree + 1) % group_size == 0:
            for local in range(stop - start):
                complete = group[local, 0] == group_size
                row = np.uint64(start + local)
                sums[row, 0] += complete
                sums[row, 1] += complete * (group[local, 1] / group_size) ** 2
                sums[row, 2] += complete * group[local, 2] / group_size
                group[local, 0] = group[local, 1] = group[local, 2] = 0.0


@kernel
def find_leaves(
    trees: Trees, tree: int, positions: Positions, out_of_bag: bool, walk: Walk, leaves: NDArray[np.int32]
) -> None:
    """Write each row's leaf in one tree, except for rows that the tree may not predict."""
    for tile in range(0, len(leaves), _TILE):
        count = _walk_tile(trees, tree, positions, tile, min(tile + _TILE, len(leaves)), out_of_bag, walk)
        for place in range(count):
            leaves[walk.rows[place]] = walk.leaves[place]
