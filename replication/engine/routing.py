"""Sending rows down grown trees, and adding up the leaves that they reach.

Positions are columns by rows. Each row meets the trees in order, so its sums do not depend on how the rows or
the trees are shared out.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint32, uint64
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.compiled.intrinsics import prefetch
from replication.compiled.jit import borrowing_kernel, inlined, kernel, step
from replication.compiled.lane_memory import add_span, keep_rolled, load, store
from replication.compiled.lanes import WIDTH, filled, where
from replication.engine.categories import slots_of
from replication.engine.trees import COLUMN, LEFT, RIGHT, THRESHOLD, GrownTrees

Positions = NDArray[np.int32]
_TILE = 512
_BAND = 4 * WIDTH
_MOST_SWEPT = 250
_BUSY_ONE_IN = 48
_CACHED_SPLITS = 50_000


class Walk(NamedTuple):
    """Up to `_TILE` rows on their way down one tree."""

    rows: NDArray[np.uint32]
    """The rows that the tree may predict."""
    nodes: NDArray[np.int32]
    """Where each row of the tile is, numbered as children are."""
    moving: NDArray[np.uint32]
    busy: NDArray[np.int32]
    """The splits that many rows pass, parents first, each with the number that follows its descendants."""


def new_walk() -> Walk:
    return Walk(
        np.empty(_TILE + 1, np.uint32),
        np.empty(_TILE, np.int32),
        np.empty(_TILE, np.uint32),
        np.empty((_MOST_SWEPT + 1, 2), np.int32),
    )


def routable(trees: GrownTrees, positions: Positions) -> Positions:
    """Positions as the kernels need them: with categories, a copy to write in, which ends in the levels' slots."""
    if not len(trees.categories):
        return positions
    return np.vstack([positions, slots_of(trees.categories, trees.slot_starts, positions)])


@inlined
def _list_busy(splits: NDArray[np.int32], share: float, busy: NDArray[np.int32]) -> int:
    """List and count the splits worth sweeping, if a `share` of the rows may be predicted.

    They are those with many descendants. Numbers run depth first, and so tell how many.
    """
    least = len(splits) / (_BUSY_ONE_IN * share)
    busy[0, 0], busy[0, 1] = 0, len(splits)
    done, count = uint64(0), uint64(1)
    while done < count < _MOST_SWEPT:
        split, end = splits[uint32(busy[done, 0])], busy[done, 1]
        left, right = split[LEFT], split[RIGHT]
        busy[count, 0], busy[count, 1] = left, right if right >= 0 else end
        count += uint64((left >= 0) & (busy[count, 1] - left >= least))
        busy[count, 0], busy[count, 1] = right, end
        count += uint64((right >= 0) & (end - right >= least))
        done += uint64(1)
    return int64(count)


@inlined
def _pass_split(nodes: Any, number: int, split: NDArray[np.int32], positions: Any) -> Any:
    return where(
        nodes == number, where(positions > split[THRESHOLD], filled(split[RIGHT]), split[LEFT]), nodes
    )


@inlined
def _sweep(
    splits: NDArray[np.int32], numbers: Any, positions: Positions, start: int, nodes: NDArray[np.int32]
) -> None:
    """Offer the numbered splits in turn to `_BAND` rows at once. Near the root that beats following paths."""
    for band in range(0, len(nodes), _BAND):
        place = min(band, len(nodes) - _BAND)
        row = start + place
        first = second = third = fourth = filled(0)
        for number in numbers:
            split = splits[uint32(number)]
            column = positions[uint32(split[COLUMN])]
            first = _pass_split(first, number, split, load(column, row))
            second = _pass_split(second, number, split, load(column, row + WIDTH))
            third = _pass_split(third, number, split, load(column, row + 2 * WIDTH))
            fourth = _pass_split(fourth, number, split, load(column, row + 3 * WIDTH))
        store(nodes, place, first)
        store(nodes, place + WIDTH, second)
        store(nodes, place + 2 * WIDTH, third)
        store(nodes, place + 3 * WIDTH, fourth)


@inlined
def _descend(splits: NDArray[np.int32], positions: Positions, start: int, moving: int, walk: Walk) -> None:
    """All rows take one step before any takes the next, so that they wait for memory together."""
    for which in range(moving):
        walk.moving[which] = walk.rows[which] - start
    while moving:
        stepped, moving = moving, 0
        for which in range(stepped):
            place = walk.moving[uint64(moving)] = walk.moving[which]
            moving += walk.nodes[place] >= 0
        for which in range(moving):
            place = walk.moving[which]
            split = splits[uint32(walk.nodes[place])]
            right = positions[uint32(split[COLUMN]), uint64(start + place)] > split[THRESHOLD]
            child = walk.nodes[place] = split[uint64(LEFT + right)]
            if len(splits) > _CACHED_SPLITS:
                prefetch(splits[uint32(max(child, 0))])


@step
def _walk_tile(
    trees: GrownTrees, tree: int, positions: Positions, start: int, stop: int, out_of_bag: bool, walk: Walk
) -> int:
    """Take the rows from `start` to `stop` to their leaves, and count those that the tree may predict."""
    splits = trees.splits[trees.starts[tree] : trees.starts[tree + 1]]
    count = stop - start
    for place in range(count):
        walk.rows[place], walk.nodes[place] = start + place, 0 if len(splits) else ~0
    if out_of_bag:
        count = 0
        for row in range(start, stop):
            walk.rows[uint64(count)] = row
            count += 1 - (trees.in_bag[tree, uint64(row >> 3)] >> (row & 7) & 1)
    if len(splits) == 0:
        return count
    for which in range(len(trees.categories)):
        coded, slots = positions[trees.categories[which]], positions[which - len(trees.categories)]
        for row in range(uint64(start), uint64(stop)):
            keep_rolled()
            coded[row] = 2 * trees.level_codes[tree, uint32(slots[row])]
    nodes, share = walk.nodes[: stop - start], count / (stop - start)
    if len(nodes) >= _BAND:
        if len(splits) <= _MOST_SWEPT * share:
            _sweep(splits, range(len(splits)), positions, start, nodes)
            return count
        _sweep(splits, walk.busy[: _list_busy(splits, share, walk.busy), 0], positions, start, nodes)
    _descend(splits, positions, start, count, walk)
    return count


@inlined
def _row_and_leaf(walk: Walk, start: int, which: int) -> tuple[int, int]:
    row = walk.rows[which]
    return row, uint32(~walk.nodes[uint64(row - start)])


@inlined
def _add_leaf(sums: Floats, row: int, leaves: Floats, leaf: int) -> None:
    """`sums[row] += leaves[leaf]`, in as few instructions as the width allows."""
    width = leaves.shape[1]
    to, start = int64(row) * width, int64(leaf) * width
    if width & 1:
        add_span(sums, to + width - 1, leaves, start + width - 1, 1)
    if width & 2:
        add_span(sums, to + (width & -4), leaves, start + (width & -4), 2)
    if width & 4:
        add_span(sums, to + (width & -8), leaves, start + (width & -8), 4)
    for offset in range(0, width & -8, 8):
        keep_rolled()
        add_span(sums, to + offset, leaves, start + offset, 8)


@borrowing_kernel
def add_leaves(
    trees: GrownTrees,
    first_tree: int,
    last_tree: int,
    positions: Positions,
    start: int,
    stop: int,
    out_of_bag: bool,
    walk: Walk,
    sums: Floats,
) -> None:
    """Add to each row's `sums` the leaves that it reaches."""
    for tree in range(first_tree, last_tree):
        leaves = trees.leaves[trees.starts[tree] + tree :]
        for tile in range(start, stop, _TILE):
            count = _walk_tile(trees, tree, positions, tile, min(tile + _TILE, stop), out_of_bag, walk)
            for place in range(count):
                row, leaf = _row_and_leaf(walk, tile, place)
                _add_leaf(sums, row, leaves, leaf)


@kernel
def add_influences(
    trees: GrownTrees,
    first_tree: int,
    last_tree: int,
    positions: Positions,
    start: int,
    stop: int,
    out_of_bag: bool,
    walk: Walk,
    gradients: Floats,
    group_size: int,
    sums: Floats,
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
                row, leaf = _row_and_leaf(walk, tile, place)
                influence = 0.0
                for moment in range(leaves.shape[1]):
                    influence += gradients[row, moment] * leaves[leaf, moment]
                local = uint64(row - start)
                group[local, 0] += 1.0
                group[local, 1] += influence
                group[local, 2] += influence * influence
        if (tree + 1) % group_size == 0:
            for local in range(stop - start):
                complete = group[local, 0] == group_size
                row = uint64(start + local)
                sums[row, 0] += complete
                sums[row, 1] += complete * (group[local, 1] / group_size) ** 2
                sums[row, 2] += complete * group[local, 2] / group_size
                group[local, 0] = group[local, 1] = group[local, 2] = 0.0


@borrowing_kernel
def find_leaves(
    trees: GrownTrees,
    tree: int,
    positions: Positions,
    out_of_bag: bool,
    walk: Walk,
    leaves: NDArray[np.int32],
) -> None:
    """Write each row's leaf in one tree, except for rows that the tree may not predict."""
    for tile in range(0, len(leaves), _TILE):
        count = _walk_tile(trees, tree, positions, tile, min(tile + _TILE, len(leaves)), out_of_bag, walk)
        for place in range(count):
            row, leaf = _row_and_leaf(walk, tile, place)
            leaves[row] = leaf
