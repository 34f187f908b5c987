"""The training data in the integer form that the split search reads, and the search's scratch space."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.classes.certificates import levels_and_ranks
from replication.rcompat.quicksort import STACK_SIZE

# An ordering is sparse if at most this share of the rows is off its most common rank.
_SPARSE_SHARE = 0.125
# Orderings that get no bit of their own share this one, which is always set.
_LAST_BIT = 63


class Training(NamedTuple):
    """Columns with equal ranks share an *ordering*, which is scanned once for all of them."""

    ordering: NDArray[np.uint32]  # by column
    levels: NDArray[np.float64]  # by column and rank: the distinct values, ascending
    ranks: NDArray[np.uint32]  # by ordering and row
    level_count: NDArray[np.uint32]  # by ordering
    mode: NDArray[np.uint32]  # by ordering: the most common rank
    bit: NDArray[np.uint64]  # by ordering: its bit in the masks below
    off_mode: NDArray[np.uint64]  # by row: the orderings in which it is not at the mode
    binary: np.uint64  # the orderings with two levels
    sparse: np.uint64
    outcome: NDArray[np.float64]  # by row, centred
    # By row: the outcome in whole units, shifted above a count of one. One addition then updates a sum and a
    # count, exactly and in any order.
    tally: NDArray[np.int64]
    count_bits: int
    unit: float
    inverse: NDArray[np.float64]  # 1/k


class Scratch(NamedTuple):
    draws: NDArray[np.uint32]  # the tree's bootstrap rows, as drawn
    rows: NDArray[np.uint32]  # the same, arranged so that each node owns a stretch
    spare_rows: NDArray[np.uint32]
    stretch: NDArray[np.uint32]  # by node: start and size
    undrawn: NDArray[np.uint32]  # columns
    node_tally: NDArray[np.int64]  # by place in the node
    rare_rows: NDArray[np.uint32]  # the node's rows that are off the mode of a sparse ordering
    bins: NDArray[np.int64]  # by rank; all zero between scans, like the two bitsets
    occupied: NDArray[np.uint64]  # a bit for each rank
    occupied_words: NDArray[np.uint64]  # a bit for each word of `occupied`
    group_rank: NDArray[np.uint32]  # the node's distinct ranks in one ordering, ascending
    group_tally: NDArray[np.int64]  # cumulative
    scanned_node: NDArray[np.int64]  # by ordering: the node whose scan the next two arrays hold
    scanned_gain: NDArray[np.float64]
    scanned_cut: NDArray[np.uint32]
    entries: NDArray[np.uint64]
    sort_stack: NDArray[np.int64]
    left_sum: NDArray[np.float64]  # by rows on the left
    right_sum: NDArray[np.float64]


def encode(matrix: NDArray[np.float64], centred_outcome: NDArray[np.float64]) -> Training:
    size, width = matrix.shape
    coded = [levels_and_ranks(column) for column in matrix.T]
    levels = np.full((width, max(len(values) for values, _ in coded)), np.inf)
    numbered: dict[bytes, int] = {}
    ordering = np.empty(width, dtype=np.uint32)
    for column, (values, column_ranks) in enumerate(coded):
        levels[column, : len(values)] = values
        ordering[column] = numbered.setdefault(column_ranks.astype(np.uint32).tobytes(), len(numbered))
    ranks = np.array([np.frombuffer(key, dtype=np.uint32) for key in numbered])
    level_count = ranks.max(axis=1) + np.uint32(1)
    mode = np.array([np.bincount(row).argmax() for row in ranks], dtype=np.uint32)

    bit, off_mode, binary, sparse = _masks(ranks != mode[:, None], level_count == 2)

    # Any node's sum of units must fit above its count in 63 bits, and convert to a double exactly.
    count_bits = size.bit_length()
    value_bits = min(62 - 2 * count_bits, 52 - count_bits)
    unit = max(float(np.ldexp(1.0, np.frexp(np.abs(centred_outcome).max())[1] - value_bits)), 1e-300)
    tally = (np.rint(centred_outcome / unit).astype(np.int64) << count_bits) + 1
    inverse = 1 / np.maximum(np.arange(size + 1), 1)
    return Training(
        ordering, levels, ranks, level_count, mode, bit, off_mode, binary, sparse,
        centred_outcome, tally, count_bits, unit, inverse,
    )  # fmt: skip


def _masks(
    differs: NDArray[np.bool_], two_levels: NDArray[np.bool_]
) -> tuple[NDArray[np.uint64], NDArray[np.uint64], np.uint64, np.uint64]:
    """Bits go to the sparsest orderings first. Those off their modes in the same rows, as w·x are, share one."""
    bit = np.full(len(differs), 1 << _LAST_BIT, dtype=np.uint64)
    off_mode = np.full(differs.shape[1], 1 << _LAST_BIT, dtype=np.uint64)
    binary = sparse = np.uint64(0)
    shares, patterns = differs.mean(axis=1), dict[tuple[bytes, bool], int]()
    for index in np.argsort(shares, kind="stable"):
        position = patterns.setdefault((differs[index].tobytes(), two_levels[index]), len(patterns))
        if position < _LAST_BIT:
            bit[index] = 1 << position
            off_mode[differs[index]] |= bit[index]
            binary |= bit[index] * two_levels[index]
            sparse |= bit[index] * (shares[index] <= _SPARSE_SHARE)
    return bit, off_mode, binary, sparse


def allocate_scratch(data: Training) -> Scratch:
    orderings, size = data.ranks.shape
    return Scratch(
        draws=np.empty(size, np.uint32),
        rows=np.empty(size, np.uint32),
        spare_rows=np.empty(size, np.uint32),
        stretch=np.empty((2 * size, 2), np.uint32),
        undrawn=np.empty(len(data.ordering), np.uint32),
        node_tally=np.empty(size, np.int64),
        rare_rows=np.empty(size, np.uint32),
        bins=np.zeros(size, np.int64),
        occupied=np.zeros(size // 64 + 1, np.uint64),
        occupied_words=np.zeros(size // 64**2 + 1, np.uint64),
        group_rank=np.empty(size, np.uint32),
        group_tally=np.empty(size, np.int64),
        scanned_node=np.empty(orderings, np.int64),
        scanned_gain=np.empty(orderings, np.float64),
        scanned_cut=np.empty((orderings, 4), np.uint32),
        entries=np.empty(size, np.uint64),
        sort_stack=np.empty(STACK_SIZE, np.int64),
        left_sum=np.empty(size, np.float64),
        right_sum=np.empty(size, np.float64),
    )
