"""The best single split of a growing set of rows, kept up to date as each row joins.

For one column and two actions, the best split lies where the prefix sum of the rewards' differences is highest or
lowest. A segment tree over the column's values gives both in O(log n) for each row that joins.
"""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from replication.arrays import Indices
from replication.compiled.jit import inlined, kernel

Whole = NDArray[np.int64]
SPLIT_COST = 1
"""Rewards are multiples of four, so this only prefers the smaller of two equally good trees."""

_SUM, _HIGHEST, _LOWEST = range(3)
"""Of the prefixes under a node. Node i has the children 2i and 2i + 1, and the root is node 1."""
_ONE = np.uint64(1)


@inlined
def _add_to_leaf(tree: Whole, leaf: int, difference: int) -> None:
    tree[leaf, _SUM] = tree[leaf, _HIGHEST] = tree[leaf, _LOWEST] = tree[leaf, _SUM] + difference


@inlined
def _join_children(tree: Whole, node: np.uint64) -> None:
    left = node << _ONE
    right, before = left + _ONE, tree[left, _SUM]
    tree[node, _SUM] = before + tree[right, _SUM]
    tree[node, _HIGHEST] = max(tree[left, _HIGHEST], before + tree[right, _HIGHEST])
    tree[node, _LOWEST] = min(tree[left, _LOWEST], before + tree[right, _LOWEST])


@inlined
def _add_rows(tree: Whole, height: int, codes: NDArray[np.int32], first: Whole, second: Whole) -> None:
    leaves = 1 << height
    afresh = len(codes) * height > leaves
    for row in range(len(codes)):
        node = uint64(leaves + codes[row])
        _add_to_leaf(tree, node, first[row] - second[row])
        while node > _ONE and not afresh:
            node >>= _ONE
            _join_children(tree, node)
    if afresh:
        for inner in range(leaves - 1, 0, -1):
            _join_children(tree, uint64(inner))


@kernel
def raise_to_best_split(
    codes: NDArray[np.int32], height: int, rewards: Whole, ends: Indices, totals: Whole, values: Whole
) -> None:
    """Raise each `values[i]` to the reward of the best split of the first `ends[i]` rows on one column.

    The column's `codes` are below 2**height. `rewards` are actions by rows, and `totals` their sums up to each end.
    """
    for first in range(len(rewards)):
        for second in range(first):
            tree, start = np.zeros((2 << height, 3), np.int64), 0
            for place, end in enumerate(ends):
                _add_rows(
                    tree, height, codes[start:end], rewards[first, start:end], rewards[second, start:end]
                )
                best = max(totals[second, place] + tree[1, _HIGHEST], totals[first, place] - tree[1, _LOWEST])
                values[place], start = max(values[place], best - SPLIT_COST), end
