"""The working memory of one tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.arrays import Floats
from replication.compiled.sorting import RadixSpace, new_radix_space
from replication.rcompat.quicksort import STACK_SIZE
from replication.rcompat.training import MOST_BINS, RankedTable, Training


class Scratch(NamedTuple):
    draws: NDArray[np.uint32]  # the tree's bootstrap rows, as drawn
    table: RankedTable  # a copy of the training row for each draw
    rows: NDArray[np.uint32]  # of that table, arranged so that each node owns a stretch
    spare_rows: NDArray[np.uint32]
    stretch: NDArray[np.uint32]  # by node: start and size
    undrawn: NDArray[np.uint32]  # columns
    node_outcome: Floats  # by place in the node, like the next two
    node_tally: NDArray[np.int64]
    node_off_mode: NDArray[np.uint64]
    rare_places: NDArray[np.uint32]  # of the node's rows that are off the mode of a sparse ordering
    bins: NDArray[np.int64]  # by rank; all zero between scans, like the two bitsets
    occupied: NDArray[np.uint64]  # a bit for each rank
    occupied_words: NDArray[np.uint64]  # a bit for each word of `occupied`
    group_rank: NDArray[np.uint32]  # the node's distinct ranks in one ordering, ascending
    group_tally: NDArray[np.int64]  # cumulative
    scanned_node: NDArray[np.int64]  # by ordering: the node whose scan the next two arrays hold
    scanned_gain: Floats
    scanned_cut: NDArray[np.uint32]
    sorted: RadixSpace  # whose entries the quicksort fills too
    sort_stack: NDArray[np.int64]
    left_sum: Floats  # by rows on the left
    right_sum: Floats


def allocate_scratch(data: Training) -> Scratch:
    orderings, size = data.table.ranks.shape
    return Scratch(
        draws=np.empty(size, np.uint32),
        table=RankedTable(
            np.empty_like(data.table.ranks), np.empty(size, np.uint64), np.empty(size, np.float64)
        ),
        rows=np.empty(size, np.uint32),
        spare_rows=np.empty(size, np.uint32),
        stretch=np.empty((2 * size, 2), np.uint32),
        undrawn=np.empty(len(data.ordering), np.uint32),
        node_outcome=np.empty(size, np.float64),
        node_tally=np.empty(size, np.int64),
        node_off_mode=np.empty(size, np.uint64),
        rare_places=np.empty(size, np.uint32),
        bins=np.zeros(MOST_BINS, np.int64),
        occupied=np.zeros(MOST_BINS // 64, np.uint64),
        occupied_words=np.zeros(MOST_BINS // 64**2, np.uint64),
        group_rank=np.empty(size, np.uint32),
        group_tally=np.empty(size, np.int64),
        scanned_node=np.empty(orderings, np.int64),
        scanned_gain=np.empty(orderings, np.float64),
        scanned_cut=np.empty((orderings, 4), np.uint32),
        sorted=new_radix_space(size),
        sort_stack=np.empty(STACK_SIZE, np.int64),
        left_sum=np.empty(size, np.float64),
        right_sum=np.empty(size, np.float64),
    )
