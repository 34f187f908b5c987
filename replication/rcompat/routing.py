"""Sending blocks of query rows down the original forest's trees."""

import numpy as np
from numba import uint64

from replication.arrays import Floats
from replication.compiled.jit import kernel
from replication.rcompat.growth import Trees


@kernel
def add_leaf_means(trees: Trees, queries: Floats, totals: Floats) -> None:
    """Add each tree's prediction to `totals`, in tree order."""
    size = len(totals)
    walking, nodes = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for root in trees.root[:-1]:
        left, column, value = trees.left[root:], trees.column[root:], trees.value[root:]
        for row in range(size):
            walking[row], nodes[row] = row, 0
        # All rows take one step at a time, without a branch, so that their loads overlap.
        count = uint64(size)
        while count:
            still_walking = uint64(0)
            for place in range(count):
                row = walking[place]
                node = nodes[row]
                left_child = left[node]
                child = left_child + np.uint32(queries[row, column[node]] > value[node])
                nodes[row] = child if left_child else node
                walking[still_walking] = row
                still_walking += uint64(left_child != 0)
            count = still_walking
        for row in range(size):
            totals[row] += value[nodes[row]]
