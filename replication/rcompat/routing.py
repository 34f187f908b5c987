"""Sending blocks of query rows down the original forest's trees."""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from replication.jit import kernel
from replication.rcompat.growth import Trees


@kernel
def add_leaf_means(trees: Trees, columns: NDArray[np.float64], totals: NDArray[np.float64]) -> None:
    """Add each tree's prediction to `totals`, in tree order. `columns` is the query matrix, transposed."""
    size = len(totals)
    walking, nodes = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for tree in range(len(trees.root) - 1):
        root = trees.root[tree]
        left, column, value = trees.left[root:], trees.column[root:], trees.value[root:]
        for row in range(size):
            walking[row], nodes[row] = row, 0
        # All rows take one step at a time, without a branch, so that their loads overlap.
        count = uint64(size if left[0] else 0)
        while count:
            still_walking = uint64(0)
            for place in range(count):
                row = walking[place]
                node = nodes[row]
                child = left[node] + np.uint32(columns[column[node], row] > value[node])
                nodes[row] = child
                walking[still_walking] = row
                still_walking += uint64(left[child] != 0)
            count = still_walking
        for row in range(size):
            totals[row] += value[nodes[row]]
